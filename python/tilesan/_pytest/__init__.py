"""The pytest plugin. Every run of pytest loads this file, and only `--tilesan` loads the rest."""

import argparse
from collections.abc import Generator
from typing import Any

import pytest

from tilesan._options import FLAGS, arguments

_MARKER = (
    "tilesan(expect=None, check=True): under --tilesan, expect=True or expect='KIND' passes only "
    "if a kernel makes that fault, and check=False leaves the test's kernels unjudged."
)


def _spelling(flag: str) -> str:
    return "--tilesan-" + flag.removeprefix("--")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("tilesan", "checking tile kernels on the CPU").addoption
    add("--tilesan", action="store_true", help="run every kernel on the CPU, checked")
    for flag, name, keywords in arguments():
        add(_spelling(flag), dest="tilesan_" + name, **keywords)


def _given(parsed: argparse.Namespace) -> dict[str, object]:
    values = {flag: getattr(parsed, "tilesan_" + option.name) for flag, option in FLAGS.items()}
    flags = [flag for flag, value in values.items() if value is not None]
    if flags and not parsed.tilesan:
        # The run would pass with nothing checked.
        raise pytest.UsageError(f"{_spelling(flags[0])} needs --tilesan")
    return {FLAGS[flag].name: values[flag] for flag in flags}


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """The frameworks are hooked before a conftest.py can ask whether there is a GPU."""
    given = _given(early_config.known_args_namespace)
    if not early_config.known_args_namespace.tilesan:
        yield
        return
    from tilesan._pytest.run import Run

    run = Run(early_config, given)
    outcome = yield
    if outcome.excinfo is not None and (status := run.abandon()):
        outcome.force_exception(SystemExit(status))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)
    if config.option.tilesan and not config.pluginmanager.has_plugin("tilesan-run"):
        raise pytest.UsageError("the tilesan plugin was loaded too late to check; add `-p tilesan`")
