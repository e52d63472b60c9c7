"""Race fastml against its peers, and print the results as Markdown."""

import argparse
import json
import pickle
import re
import sys
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import psutil

from bench.race import cases, forests, linear, report
from bench.race.isolate import run_isolated
from fastml._dispatch import instruction_set
from fastml._threads import count_threads

GROUPS = {"quick": {"quick"}, "full": {"quick", "full"}, "unseen": {"unseen"}}
QUICK_LIBRARIES = ["fastml", "scikit-learn", "intelex"]
TIMES = {"train", "predict", "one row", "defaults"}
PACKAGES = "numpy scikit-learn scikit-learn-intelex snapml ydf onnxruntime glum"


def run_case(case, libraries, seconds, earlier):
    """Run the libraries in turn, and return each one's best times of this round and the earlier."""
    is_forest = isinstance(case, cases.ForestCase)
    module, results = forests if is_forest else linear, dict(earlier)
    known = ["fastml", "scikit-learn"] if is_forest and not case.n_trees else module.LIBRARIES
    libraries = contenders(earlier) if earlier else libraries or known
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_bytes(pickle.dumps(case.load()))
        for library in (name for name in known if name == "fastml" or name in libraries):
            last = count_threads(None) if is_forest else results.get("fastml", {}).get("objective")
            figures = run_isolated(
                module.measure,
                (library, replace(case, load=None), path, last),
                seconds,
                0.7 * psutil.virtual_memory().total,
            )
            print(f"{case.name}, {library}: {figures}", file=sys.stderr)
            best = results.setdefault(library, figures)
            best |= {
                job: min(best[job], figures[job]) for job in TIMES & best.keys() & figures.keys()
            }
    return results


def contenders(results):
    """Return the peers that came within a factor of two of the fastest peer on some job."""
    close = set()
    for job in TIMES:
        times = {name: row[job] for name, row in results.items() if job in row and name != "fastml"}
        close |= {name for name in times if times[name] <= 2 * min(times.values())}
    return close


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.race", description=__doc__)
    parser.add_argument("table", nargs="?", choices=GROUPS, default="quick")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--kind", choices=["forests", "linear"], help="only these models")
    parser.add_argument(
        "--libraries", nargs="+", help="by default all, or three in the quick table"
    )
    parser.add_argument("--seconds", type=float, default=60, help="the limit for each run")
    parser.add_argument("--rounds", type=int, default=1, help="repeat the closest races")
    parser.add_argument("--chart", help="draw the ratios into this file")
    parser.add_argument("--json", type=Path, help="write every figure to this file")
    options = parser.parse_args()
    libraries = options.libraries or (QUICK_LIBRARIES if options.table == "quick" else None)
    results = {"forests": {}, "linear": {}}
    chosen = [
        (case, results[kind])
        for kind, listed in {"forests": cases.FORESTS, "linear": cases.LINEAR}.items()
        for case in listed
        if case.group in GROUPS[options.table]
        and re.search(options.only, case.name)
        and options.kind in (None, kind)
    ]
    for case, table in chosen * options.rounds:
        table[case.name] = run_case(case, libraries, options.seconds, table.get(case.name, {}))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    print(report.tables(**results), end="")
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    print(f"{count_threads(None)} threads, {instruction_set}; {versions}.")
    if options.chart:
        report.draw_chart(**results, path=options.chart)


if __name__ == "__main__":
    main()
