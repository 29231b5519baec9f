"""Running each job in a process of its own, forked once the slow imports are done."""

import contextlib
import gc
import importlib
import json
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NoReturn

from mutations import records
from mutations.records import Record

SANITIZERS = ("memcheck", "initcheck")
TOOLS = ("tilesan", "gpu", *SANITIZERS)

_SECONDS_PER_JOB = 90
_SANITIZER_ERROR = re.compile(r"=+ ((?:Invalid|Uninitialized) __\w+__ .*)\n=+ +at (.*)")


def run_here(job: Record, under: str, folder: Path) -> None:
    from mutations import trial

    signal.alarm(_SECONDS_PER_JOB)
    (folder / "result").write_text(json.dumps(trial.run(job, under)))


def _become(job: Record, under: str, folder: Path) -> NoReturn:
    try:
        log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        if under in SANITIZERS:
            os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
            sanitizer = ["compute-sanitizer", "--tool", under, "--print-limit", "20"]
            sanitizer += ["--show-backtrace", "no"]
            again = [sys.executable, "-m", "mutations", "one", json.dumps(job), under, str(folder)]
            os.execvp(sanitizer[0], sanitizer + again)
        run_here(job, under, folder)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(0)


def _result(under: str, folder: Path) -> Record:
    log, file = (folder / "log").read_text(errors="replace"), folder / "result"
    result: Record = json.loads(file.read_text()) if file.exists() else {"outcome": "died"}
    if under in SANITIZERS:
        result["errors"] = sorted(set(_SANITIZER_ERROR.findall(log)))
    if result["outcome"] != "passed":
        result["log"] = log[-3000:]
    return result


def run(jobs: list[Record], under: str, output: Path, processes: int, preload: list[str]) -> None:
    """Appends to `output`, and passes over the jobs that it already holds."""
    done = {records.name(record) for record in records.read(output)} if output.exists() else set()
    waiting = [job for job in jobs if records.name(job) not in done]
    running: dict[int, tuple[Record, Path, float]] = {}
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        if under == "tilesan":
            stack.enter_context(importlib.import_module("tilesan").checking())
        for module in () if under in SANITIZERS else ("mutations.trial", *preload):
            importlib.import_module(module)
        gc.collect()
        while waiting or running:
            if waiting and len(running) < processes:
                job, folder = waiting.pop(0), Path(tempfile.mkdtemp(dir=scratch))
                sys.stdout.flush()
                running[os.fork() or _become(job, under, folder)] = job, folder, time.monotonic()
            elif (pid := os.wait()[0]) in running:
                job, folder, start = running.pop(pid)
                seconds = round(time.monotonic() - start, 1)
                with output.open("a") as file:
                    file.write(records.line({**job, **_result(under, folder), "seconds": seconds}))
