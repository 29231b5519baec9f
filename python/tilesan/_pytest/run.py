"""One process of `pytest --tilesan`: its session, and the way of its findings to the report."""

import dataclasses
import os
from collections.abc import Generator
from typing import Any

import pytest

from tilesan import _checking, _launch, _paths, _session, _settings
from tilesan._console import Console
from tilesan._options import FLAGS, Options
from tilesan._pytest.tally import Tally
from tilesan._pytest.verdicts import Judge
from tilesan._session import Session


def _options(given: dict[str, Any], root: str) -> Options:
    outer = _session.outer_options()
    if outer is not None:
        # Under `tilesan run -m pytest`, that command's options are the defaults.
        names = {each.name for each in FLAGS.values()} - {"config", "baseline"}
        defaults = {name: getattr(outer.without_outputs(), name) for name in names}
        given = {name: each for name, each in defaults.items() if each is not None} | given
    try:
        return _settings.resolve(given, root, outer)
    except ValueError as error:
        raise pytest.UsageError(f"tilesan: {error}") from None


class Run:
    """An xdist worker sends all that it meets to the controller, which alone has a tally."""

    def __init__(self, config: pytest.Config, given: dict[str, Any]) -> None:
        self._config = config
        self._options = _options(given, str(config.rootpath))
        if self._options.breaks and getattr(config.known_args_namespace, "numprocesses", None):
            raise pytest.UsageError("tilesan: break needs a terminal, which workers lack: give -n0")
        self._session = Session(self._options.without_outputs(), Console())
        self._session.is_quiet = True
        self._judge = Judge(self._session)
        self._tally: Tally | None = None
        _checking.begin(self._session)
        config.add_cleanup(self._end)
        config.pluginmanager.register(self, "tilesan-run")
        config.pluginmanager.register(self._judge, "tilesan-judge")

    def abandon(self) -> int:
        """A conftest.py could not be imported. Returns 86, 87 or 0."""
        self._tally = Tally(self._options)
        self._end()
        return self._tally.finish()

    def _end(self) -> None:
        if self._session in _session.opened:
            self._hand_over()
            _checking.end(self._session)

    def _hand_over(self) -> None:
        if _session.opened == (self._session,):
            _launch.abandon_unfinished()
        parts = self._judge.take_strays()
        if self._tally is not None:
            self._tally.add(parts)
        elif hasattr(self._config, "workeroutput"):
            self._config.workeroutput.setdefault("tilesan", []).extend(map(tuple, parts))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        if hasattr(config, "workerinput"):
            self._share_processors(config.workerinput["tilesan_workers_on_host"])
            # Its copy of the project may lie elsewhere, and files must have the same names.
            start = os.path.normpath(config.rootpath / config.workerinput["tilesan_start"])
            _paths.start_at(os.path.join(start, ""))
            yield
            return
        self._tally = Tally(self._options)
        config.pluginmanager.register(self._tally, "tilesan-tally")
        outcome = yield
        self._end()
        if (status := self._tally.finish()) and outcome.excinfo is None:
            outcome.force_result(status)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._hand_over()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        # Workers have sessions of their own, on this machine as on any other.
        self._session.invites = False

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        hosts = list(map(_host, node.nodemanager.specs))
        node.workerinput["tilesan_workers_on_host"] = hosts.count(_host(node.gateway.spec))
        node.workerinput["tilesan_start"] = os.path.relpath(
            _paths.start() or os.curdir, self._config.rootpath
        )

    def _share_processors(self, workers: int) -> None:
        options = self._session.options
        if options.threads is None:
            threads = max(len(os.sched_getaffinity(0)) // max(workers, 1), 1)
            self._session.options = dataclasses.replace(options, threads=threads)


def _host(spec: Any) -> str:
    """Where an xdist worker runs, as far as its `--tx` tells."""
    return str(spec.ssh or spec.vagrant_ssh or (spec.socket or "").rpartition(":")[0] or spec.via)
