"""Tables in Markdown, and a chart. A row of the results is {entrant: figures}, for one case."""

from collections import Counter
from statistics import geometric_mean

from bench.race.cases import CASES
from bench.race.linear import GAP

# The peers' job that one of fastml's is compared with, where the two differ. A peer's time for a
# frame is its time for the array: coding the text and filling the gaps cost it nothing.
PEERS_JOB = {
    "frame train": "train",
    "frame first": "first",
    "frame later": "later",
    "loaded": "first",
}
JOBS = {
    "forests": {
        "train": "Training",
        "frame train": "Training on a raw frame",
        "first": "First batch after training",
        "loaded": "First batch after loading",
        "later": "Later batches",
        "one row": "One row",
        "frame first": "First batch, raw frame",
        "frame later": "Later batches, raw frame",
    },
    "linear": {"rows": "Linear, row-major", "columns": "Linear, column-major"},
}
GROUP_NAMES = {
    "real": "Real tables",
    "fresh": "Fresh tables",
    "stress": "Generated and stress cases",
    "aside": "Outside every mean",
}


def select(results, kind, *groups):
    """Return (case, row) for the cases of these groups that have been run."""
    rows = results[kind]
    cases = [case for group in groups for case in CASES[kind] if case.group == group]
    return [(case, rows[case.name]) for case in cases if case.name in rows]


def entrants(results, *, builds):
    names = (name for kind in JOBS for row in results[kind].values() for name in row)
    return [name for name in dict.fromkeys(names) if name.startswith("fastml") == builds]


def fastest_peer(row, job):
    """Return its time and its name, or None."""
    job = PEERS_JOB.get(job, job)
    peers = [name for name in row if job in row[name] and not name.startswith("fastml")]
    return min(((row[name][job], name) for name in peers), default=None)


def ratio(row, job, build="fastml"):
    """Return the fastest peer's time over fastml's, or None if either is lacking."""
    peer, ours = fastest_peer(row, job), row.get(build, {}).get(job)
    return peer and ours and peer[0] / ours


def quotients(selected, above, below):
    """Return one (entrant, job)'s times over another's, for the cases that have both."""
    pairs = [[row.get(name, {}).get(job) for name, job in (above, below)] for _, row in selected]
    return [first / second for first, second in pairs if first and second]


def _seconds(value):
    unit, factor = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * factor:.3g}'):g} {unit}"


def _mean(values, worst=min, digits=1):
    values = [value for value in values if value]
    return values and f"**{geometric_mean(values):.{digits}f}** ({worst(values):.{digits}f})"


def _against(row, job, *, is_named=True):
    if not (value := ratio(row, job)):
        return None
    return f"**{value:.1f}**" + (f" {fastest_peer(row, job)[1]}" if is_named else "")


def _table(title, header, lines):
    """Leave out the lines and the columns that hold nothing."""
    lines = [line for line in lines if any(line[1:])]
    kept = [at for at in range(len(header)) if any(line[at] for line in lines)]
    lines = lines and [header, ["---"] * len(header), *lines]
    text = "".join(f"| {' | '.join(str(line[at] or '–') for at in kept)} |\n" for line in lines)
    return text and f"### {title}\n\n{text}\n"


def summary(results):
    builds = [name for name in entrants(results, builds=True) if name in ("fastml", "fastml, AVX2")]
    columns = [(group, build) for group in ("real", "fresh", "stress") for build in builds]
    header = [GROUP_NAMES[group] + build.removeprefix("fastml") for group, build in columns]

    def line(title, kind, jobs, model=None):
        return [title] + [
            _mean(
                ratio(row, job, build)
                for case, row in select(results, kind, group)
                for job in jobs
                if model is None or case.model == model
            )
            for group, build in columns
        ]

    lines = [line(title, kind, [job]) for kind in JOBS for job, title in JOBS[kind].items()]
    lines += [
        line(f"Only {model}", "linear", JOBS["linear"], model)
        for model in ("elastic net", "logistic")
    ]
    return _table(
        "Times as fast as the fastest peer: geometric mean (lowest)", ["Job", *header], lines
    )


def _shape(row):
    return " × ".join(f"{size:,}" for size in row["fastml"].get("shape", ()))


def forest_tables(results, groups):
    trainings, predictions = [], []
    for case, row in select(results, "forests", *groups):
        ours, peer = row["fastml"], fastest_peer(row, "train")
        if "failed" in ours:
            trainings.append([case.name, ours["failed"], *[None] * 7])
            continue
        scores = [ours["score"], ours.get("frame score"), peer and row[peer[1]]["score"]]
        trainings.append(
            [
                *(case.name, _shape(row), case.n_trees or 1, _seconds(ours["train"])),
                *(_against(row, "train"), _against(row, "frame train", is_named=False)),
                *(None if score is None else f"{score:.3f}" for score in scores),
            ]
        )
        predictions.append(
            [
                *(case.name, _against(row, "first"), _against(row, "loaded", is_named=False)),
                *(_seconds(ours["later"]), _against(row, "later")),
                *(_seconds(ours["one row"]), _against(row, "one row")),
            ]
        )
    title = GROUP_NAMES[groups[0]]
    training = "Table|Rows × columns|Trees|fastml|Ratio|As a frame|Score|On the frame|Peer's score"
    prediction = "Table|First batch|After loading|Later batch|Ratio|One row|Ratio"
    return _table(f"{title}: training forests", training.split("|"), trainings) + _table(
        f"{title}: predicting", prediction.split("|"), predictions
    )


def linear_table(results, groups):
    lines = []
    for case, row in select(results, "linear", *groups):
        ours = row["fastml"]
        name = case.name + (" (outside the mean)" if case.group == "aside" else "")
        if case.model != "sgd epoch" and min(each.get("gap", 0) for each in row.values()) < -GAP:
            name += " (a peer finds a lower objective)"
        times = [_seconds(ours[job]) if job in ours else None for job in ("rows", "defaults")]
        ratios = [_against(row, job) or ours.get("failed") for job in JOBS["linear"]]
        lines.append([name, _shape(row), *times, *ratios])
    header = "Job|Rows × columns|fastml|Default tolerance|Ratio, row-major|Ratio, column-major"
    return _table(f"{GROUP_NAMES[groups[0]]}: linear models", header.split("|"), lines)


def peers_table(results):
    jobs = [(kind, job) for kind in JOBS for job in JOBS[kind] if job not in PEERS_JOB]
    lines, cases = [], {kind: select(results, kind, "real", "fresh", "stress") for kind in JOBS}
    for name in entrants(results, builds=False):
        times = [quotients(cases[kind], (name, job), ("fastml", job)) for kind, job in jobs]
        reasons = Counter(
            row.get(name, {}).get("failed") for kind in JOBS for _, row in cases[kind]
        )
        absences = "; ".join(f"{reason} ({n})" for reason, n in reasons.items() if reason)
        lines.append([name, *(each and f"{geometric_mean(each):,.1f}" for each in times), absences])
    header = ["Peer", *(JOBS[kind][job] for kind, job in jobs), "Left out (cases)"]
    return _table("Each peer's mean time over fastml's, on the cases that it ran", header, lines)


def costs_table(results):
    def line(title, kind, above, below):
        groups = [select(results, kind, *names) for names in (["real", "fresh"], ["stress"])]
        return [title, *(_mean(quotients(group, above, below), max, 2) for group in groups)]

    lines = [
        line(title, "forests", ("fastml", above), ("fastml", below))
        for title, above, below in [
            ("`apply`, over `predict`", "apply", "later"),
            ("Training with `oob_score=True`, over without", "with oob", "without oob"),
        ]
    ]
    lines += [
        line(
            f"{title}: {build.split()[-1]}, over the usual build",
            kind,
            (build, job),
            ("fastml", job),
        )
        for build in entrants(results, builds=True)[1:]
        for kind in JOBS
        for job, title in JOBS[kind].items()
        if job not in PEERS_JOB
    ]
    header = ["Time", "Real and fresh tables", GROUP_NAMES["stress"]]
    return _table("fastml against itself: geometric mean (highest)", header, lines)


def markdown(results):
    details = [
        table(results, groups)
        for groups in (["real"], ["fresh"], ["stress", "aside"])
        for table in (forest_tables, linear_table)
    ]
    parts = [summary(results), *details, peers_table(results), costs_table(results)]
    return "".join(parts) + results["machine"]


def draw_chart(results, path):
    """Draw the real tables' ratios."""
    from matplotlib.figure import Figure

    panels = [("forests", "train"), ("forests", "first"), ("forests", "later"), ("linear", "rows")]
    figure = Figure(figsize=(14, 5), layout="constrained")
    for axes, (kind, job) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        selected = select(results, kind, "real")
        ratios = {case.name: value for case, row in selected if (value := ratio(row, job))}
        names = sorted(ratios, key=ratios.get)
        bars = axes.barh(names, [ratios[name] for name in names], color="#2a6fb0")
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=1)
        title = ("Forests: " + JOBS[kind][job].lower()) if kind == "forests" else "Linear models"
        axes.set(title=title, xlabel="times as fast as the fastest peer")
        axes.margins(x=0.12, y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)
