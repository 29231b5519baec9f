"""Running the real `tilesan-replay`."""

import json
import os
import re
import shutil
import subprocess
import sysconfig

PROGRAM = shutil.which(
    "tilesan-replay", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
)


def replay(*words, **keywords):
    assert PROGRAM, "tilesan-replay is missing: `make` builds it"
    # With no environment, it could not find a Python if it wanted one.
    command = [PROGRAM, *map(str, words)]
    return subprocess.run(command, env={}, capture_output=True, encoding="utf-8", **keywords)


def assert_replays(report, folder):
    """The folder's one file gives all that the report has found, in the same words."""
    (file,) = folder.iterdir()
    result = replay("--json", file)
    replayed = json.loads(result.stdout)
    for section in ("findings", "unchecked", "baselined", "omitted", "silenced"):
        assert replayed[section] == getattr(report, section)
    assert _entries(result.stderr) == _entries(str(report))
    assert result.returncode == report.exit_status


def _entries(text):
    """The coverage and the summary tell of a script's other launches too."""
    return re.split(r"^(?:coverage|tilesan): ", text, flags=re.MULTILINE)[0]
