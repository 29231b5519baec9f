"""The command line. Run it from the library's root, with `tools` on PYTHONPATH."""

import argparse
import json
import sys
from pathlib import Path

from mutations import choice, records, runner, tally


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m mutations")
    commands = parser.add_subparsers(dest="command", required=True)
    survey = commands.add_parser("survey", help="note the lines that each test reaches")
    survey.add_argument("package")
    survey.add_argument("tests", type=Path, help="a pytest id on each line, the preferred first")
    choose = commands.add_parser("choose", help="print a plan")
    choose.add_argument("survey", type=Path)
    choose.add_argument("--each", type=int, default=15, help="mutants of each kind")
    choose.add_argument("--seed", type=int, default=0)
    run = commands.add_parser("run", help="run a plan under one tool")
    run.add_argument("plan", type=Path)
    run.add_argument("under", choices=runner.TOOLS)
    run.add_argument("--processes", type=int, default=1)
    for command in survey, run:
        command.add_argument("output", type=Path)
        command.add_argument("--preload", nargs="+", default=[], help="on a GPU, none may use CUDA")
    table = commands.add_parser("tally", help="print the table, and the misses")
    table.add_argument("folders", type=Path, nargs="+", help="with plan.jsonl and each TOOL.jsonl")
    one = commands.add_parser("one", help="what `run` starts under compute-sanitizer")
    one.add_argument("job", type=json.loads)
    one.add_argument("under")
    one.add_argument("folder", type=Path)
    return parser


def main() -> None:
    given = _parser().parse_args()
    if given.command == "survey":
        tests = given.tests.read_text().splitlines()
        jobs = [{"test": test, "package": given.package} for test in tests]
        runner.run(jobs, "tilesan", given.output, 1, given.preload)
    elif given.command == "choose":
        plan = choice.choose(records.read(given.survey), given.each, given.seed)
        sys.stdout.writelines(map(records.line, plan))
    elif given.command == "run":
        jobs = records.read(given.plan)
        runner.run(jobs, given.under, given.output, given.processes, given.preload)
    elif given.command == "tally":
        print(*tally.lines(given.folders), sep="\n")
    else:
        runner.run_here(given.job, given.under, given.folder)


main()
