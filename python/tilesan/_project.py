"""Where the user's project is, and names for its files that are the same in every checkout."""

import os
import re
from typing import NamedTuple

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/")


def folders_above(start: str) -> list[str]:
    """From `start` up to the top of its repository, or else of the file system."""
    folders = [os.path.realpath(start)]
    while (
        not _is_repository(folders[-1]) and (parent := os.path.dirname(folders[-1])) != folders[-1]
    ):
        folders.append(parent)
    return folders


def _is_repository(folder: str) -> bool:
    # In a worktree or a submodule it is a file.
    return os.path.exists(os.path.join(folder, ".git"))


def _beneath(folder: str, path: str) -> str | None:
    """A link is followed only if the path is not there as it stands."""
    prefix = os.path.join(folder, "")
    for each in (path, os.path.realpath(path)):
        if each.startswith(prefix):
            return each.removeprefix(prefix)
    return None


class Project(NamedTuple):
    root: str

    @classmethod
    def around(cls, start: str) -> "Project":
        """The nearest folder with a pyproject.toml, or else the repository, or else `start`."""
        folders = folders_above(start)
        for folder in folders:
            if os.path.isfile(os.path.join(folder, "pyproject.toml")) or _is_repository(folder):
                return cls(folder)
        return cls(folders[0])

    def repository(self) -> str:
        top = folders_above(self.root)[-1]
        return top if _is_repository(top) else self.root

    def name(self, path: str) -> str:
        """As settings and baselines give it. `path` is absolute, or is no file's."""
        if installed := _INSTALLED.match(path):
            return "site-packages/" + path[installed.end() :]
        return (os.path.isabs(path) and _beneath(self.root, path)) or path

    def name_in_repository(self, path: str) -> str | None:
        if not os.path.isabs(path) or _INSTALLED.match(path):
            return None
        return _beneath(self.repository(), path)
