"""Compares every Triton operation and dtype with an H100's answers.

    python h100.py record FILE [--small] [--jobs N]     on the GPU
    python h100.py shrink FULL SMALL                    anywhere
    tilesan run h100.py compare FILE [PATTERN ...]      anywhere

The cases are in suites/ and the tolerances in tolerances.py. Record again after changing a case.
"""

import argparse
import fnmatch
import os
import sys

import answers
from compare import compare
from record import record
from suites import all_launches


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    recorder = commands.add_parser("record", help="run every case and save its output")
    recorder.add_argument("file")
    recorder.add_argument("--small", action="store_true", help="keep digests and sample lanes")
    recorder.add_argument("--jobs", type=int, default=min(os.cpu_count(), 16))
    shrinker = commands.add_parser("shrink", help="make a small recording from a full one")
    shrinker.add_argument("full")
    shrinker.add_argument("small")
    comparer = commands.add_parser("compare", help="run the cases and compare their outputs")
    comparer.add_argument("file")
    comparer.add_argument(
        "patterns", nargs="*", default=["*"], help="globs for how a name starts, as in 'cast/*fp8'"
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    launches = all_launches()
    cases = [case for launch in launches for case in launch.cases]
    if arguments.command == "record":
        recording = record(launches, arguments.jobs)
        for name, reason in recording.refused.items():
            print(f"REFUSED {name}: {reason}")
        print(f"{len(recording.answers)} recorded, {len(recording.refused)} refused")
        if arguments.small:
            recording = answers.shrink(recording, cases)
        answers.save(arguments.file, recording)
        return 0
    if arguments.command == "shrink":
        answers.save(arguments.small, answers.shrink(answers.load(arguments.full), cases))
        return 0

    def is_selected(name):
        return any(fnmatch.fnmatchcase(name, pattern + "*") for pattern in arguments.patterns)

    return 0 if compare(launches, answers.load(arguments.file), is_selected) else 1


if __name__ == "__main__":
    sys.exit(main())
