"""Run scikit-learn's own tests, from the installed package, with fastml's classes swapped in.

    python -m bench.scikit_learn_tests [--classes NAME ...] [--failures] [pytest's options]

A case counts if it builds, clones or trains one of the swapped classes, and is not skipped.
"""

import argparse
import functools
import os
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import sklearn
from sklearn import ensemble, linear_model, tree

import fastml

PACKAGE = Path(sklearn.__file__).parent
FILES = [
    "ensemble/tests/test_forest.py",
    "tree/tests/test_tree.py",
    "tree/tests/test_monotonic_tree.py",
    "linear_model/tests/test_base.py",
    "linear_model/tests/test_ridge.py",
    "linear_model/tests/test_coordinate_descent.py",
    "linear_model/tests/test_sparse_coordinate_descent.py",
    "linear_model/tests/test_logistic.py",
]
HOMES = {
    name: module
    for module in (ensemble, tree, linear_model)
    for name in fastml.__all__
    if name[0].isupper() and hasattr(module, name)
}


class Tally:
    """A pytest plugin that swaps the classes, and counts the cases that use them."""

    def __init__(self, names):
        self.is_used, self.is_collecting = False, True
        self.cases, self.passes, self.failures = Counter(), Counter(), []
        for name in names:
            cls = getattr(fastml, name)
            cls.__init__, cls.fit = self.watched(cls.__init__), self.watched(cls.fit)
            cls.get_params = self.watched(cls.get_params)
            setattr(HOMES[name], name, cls)

    def watched(self, method):
        @functools.wraps(method)
        def call(model, *arguments, **options):
            self.is_used = True
            if "refusal" in vars(model) and not self.is_collecting:
                raise model.refusal
            try:
                return method(model, *arguments, **options)
            except TypeError as error:
                if not self.is_collecting:
                    raise
                # An unknown parameter fails the cases that use this model, not their whole file.
                model.refusal = error

        return call

    def pytest_runtest_logstart(self):
        self.is_used = self.is_collecting = False

    def pytest_runtest_logreport(self, report):
        if report.skipped or not self.is_used or not (report.when == "call" or report.failed):
            return
        file = Path(report.fspath).stem
        self.cases[file] += 1
        self.passes[file] += report.passed
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            reason = f"line {crash.lineno}: {crash.message}" if crash else str(report.longrepr)
            self.failures.append(f"{file}::{report.head_line}  {' '.join(reason.split())[:200]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--classes", nargs="+", choices=HOMES, default=HOMES, metavar="NAME")
    parser.add_argument("--failures", action="store_true", help="list each, with its error")
    options, for_pytest = parser.parse_known_args()
    tally = Tally(options.classes)
    settings = ["-c", os.devnull, f"--rootdir={PACKAGE}", "-p", "no:cacheprovider", "--tb=line"]
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        status = pytest.main([*settings, *for_pytest, *(str(PACKAGE / f) for f in FILES)], [tally])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or not tally.cases:
        raise SystemExit(f"no rate: pytest ended with {status!r} after {tally.cases.total()} cases")
    if options.failures:
        print(*tally.failures, sep="\n")
    rows = [(file, tally.passes[file], n_cases) for file, n_cases in tally.cases.items()]
    for file, n_passed, n_cases in [*rows, ("all", tally.passes.total(), tally.cases.total())]:
        print(f"{file:32}{n_passed:5} of {n_cases:4}{n_passed / n_cases:8.1%}")


if __name__ == "__main__":
    main()
