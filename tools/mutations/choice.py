"""The seeded choice of mutants, among the sites that the tests reach."""

import itertools
import random
from collections import defaultdict
from pathlib import Path

from mutations import sites
from mutations.records import Record


def _candidates(surveyed: list[Record]) -> dict[str, dict[str, list[Record]]]:
    """By kind and module. Each site gets the first sound test that reaches it."""
    tests: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for run in surveyed:
        has_error = any(severity == "error" for severity, *_ in run.get("findings", ()))
        if run["outcome"] == "passed" and not has_error:
            for module, reached in run["reached"].items():
                for line in reached["lines"]:
                    tests[module, reached["file"]].setdefault(line, run["test"])
    candidates: dict[str, dict[str, list[Record]]] = {k: defaultdict(list) for k in sites.KINDS}
    for (module, file), test_of in sorted(tests.items()):
        for site in sites.find(Path(file).read_text()):
            if test := test_of.get(site.old.lineno):
                job = {"test": test, "module": module, "site": site.key}
                candidates[site.kind][module].append(job)
    return candidates


def choose(surveyed: list[Record], each: int, seed: int) -> list[Record]:
    """Up to `each` mutants of a kind, after the unchanged runs of their tests."""
    generator, mutants = random.Random(seed), []
    for modules in _candidates(surveyed).values():
        # Modules take turns, so that a large one does not crowd out the rest.
        piles = [generator.sample(jobs, len(jobs)) for jobs in modules.values()]
        generator.shuffle(piles)
        mutants += [job for turn in itertools.zip_longest(*piles) for job in turn if job][:each]
    return [{"test": test} for test in sorted({job["test"] for job in mutants})] + mutants
