"""Race fastml against its peers, and print the results as Markdown.

Each figure goes into the results file as it comes, and replaces the one there. So a run of a few
cases or libraries updates an earlier full run, and the report always covers the whole file.
"""

import argparse
import json
import re
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from bench.race import forests, linear, report
from bench.race.cases import CASES, GROUPS
from bench.race.timing import once
from bench.race.worker import Worker
from fastml._dispatch import available_instruction_sets, instruction_set
from fastml._threads import count_threads

KINDS = {"forests": forests, "linear": linear}
PEERS = [name for name in dict.fromkeys(forests.LIBRARIES + linear.LIBRARIES) if name != "fastml"]
PACKAGES = (
    "numpy scikit-learn scikit-learn-intelex snapml xgboost lightgbm ydf onnxruntime tl2cgen "
    "celer glum"
)


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m bench.race", description=__doc__)
    add = parser.add_argument
    add("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    add("--kind", choices=KINDS, help="only these models")
    add("--only", default="", help="a regular expression for the cases' names")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="with no names, fastml runs alone")
    add("--build", type=Path, help="also run the fastml in this folder, such as build/clang")
    add("--rows", type=int, help="take only this many rows of a table, to try the race out")
    add("--seconds", type=float, default=20, help="the limit for one peer on one case")
    add("--results", type=Path, default="build/race.json")
    add("--report", action="store_true", help="run nothing, and only print the results")
    add("--chart", help="draw the ratios into this file")
    options = parser.parse_args()
    if options.build and not (options.build / "fastml").is_dir():
        parser.error(f"{options.build} holds no fastml")
    return options


def make_workers(options):
    """Return a worker for each build of fastml, named "fastml" or "fastml, …", and each peer."""
    workers = {"fastml": Worker()}
    if instruction_set != "avx2" and "avx2" in available_instruction_sets():
        workers["fastml, AVX2"] = Worker({"FASTML_INSTRUCTION_SET": "avx2"})
    if options.build:
        workers[f"fastml, {options.build.name}"] = Worker(source=str(options.build.resolve()))
    return workers | {name: Worker() for name in PEERS if name in options.peers}


def run_case(module, case, workers, row, options):
    """Put each entrant's figures into `row`, and yield after each."""
    X, y = case.load()
    if options.rows:
        step = -(-len(y) // options.rows)
        X, y = X[::step], y[::step]
    job = replace(case, load=None), module.prepare(X, y), options.n_threads
    for name, worker in workers.items():
        library = name if name in PEERS else "fastml"
        if library in module.LIBRARIES:
            others = {key: row[key] for key in ("fastml", *PEERS) if key in row and key != name}
            limit = options.seconds if name in PEERS else None
            seconds, row[name] = once(worker.run, limit, module.measure, library, *job, others)
            failure = row[name].get("failed", "")
            print(f"{case.name}; {name}: {seconds:.1f} s {failure}", file=sys.stderr)
            yield


def run(results, options):
    workers = make_workers(options)
    options.n_threads = workers["fastml"].run(None, count_threads, None)  # without OMP_NUM_THREADS
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    results["machine"] = f"{options.n_threads} threads, {instruction_set}; {versions}."
    options.results.parent.mkdir(parents=True, exist_ok=True)
    chosen = [
        (kind, case)
        for group in options.groups
        for kind in ([options.kind] if options.kind else KINDS)
        for case in CASES[kind]
        if case.group == group and re.search(options.only, case.name)
    ]
    for kind, case in chosen:
        row = results[kind].setdefault(case.name, {})
        for _ in run_case(KINDS[kind], case, workers, row, options):
            options.results.write_text(json.dumps(results, indent=1))
    for worker in workers.values():
        worker.close()


def main():
    options, results = parse_options(), {kind: {} for kind in KINDS}
    if options.report or options.results.exists():
        results = json.loads(options.results.read_text())
    if not options.report:
        run(results, options)
    print(report.markdown(results))
    if options.chart:
        report.draw_chart(results, options.chart)


if __name__ == "__main__":
    main()
