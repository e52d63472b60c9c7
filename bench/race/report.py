"""Tables in Markdown, and a chart. Results are {case: {library: figures}}."""

from statistics import geometric_mean


def _seconds(value):
    unit, factor = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * factor:.3g}'):g} {unit}"


def ratio(by_library, job):
    """Return the fastest peer's time over fastml's, or None if either is lacking."""
    ours = by_library["fastml"]
    times = [
        figures[job] for figures in by_library.values() if figures is not ours and job in figures
    ]
    return min(times) / ours[job] if times and job in ours else None


def _failure(reason):
    """An adapter gives a short reason; a library's own error is only in the log."""
    return "(fails)" if ": " in reason else f"({reason})"


def _cell(figures, job):
    if job not in figures:
        return "–" if "failed" not in figures else _failure(figures["failed"])
    text = _seconds(figures[job])
    if job == "train" and "score" in figures:
        nodes = f", {figures['nodes']:,}" if figures["nodes"] else ""
        text += f" ({figures['score']:.3f}{nodes})"
    if "defaults" in figures:
        text += f" ({_seconds(figures['defaults'])})"
    elif figures.get("gap", 0) < -1e-6:
        text += f" (objective {figures['gap']:.1e})"
    return text


def table(title, results, job):
    results = {case: row for case, row in results.items() if any(job in f for f in row.values())}
    if not results:
        return ""
    libraries = [
        name
        for name in dict.fromkeys(name for row in results.values() for name in row)
        if any(job in row.get(name, ()) for row in results.values())
    ]
    lines = [["Case", "Rows × features", "Ratio", *libraries], ["---"] * (3 + len(libraries))]
    ratios = {case: ratio(row, job) for case, row in results.items()}
    for case, row in results.items():
        shape = " × ".join(f"{size:,}" for size in row["fastml"].get("shape", ()))
        cells = [_cell(row.get(name, {}), job) for name in libraries]
        lines.append([case, shape, f"**{ratios[case]:.1f}**" if ratios[case] else "–", *cells])
    text = f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if known := [value for value in ratios.values() if value]:
        text += f"\n\nGeometric mean {geometric_mean(known):.1f}; lowest {min(known):.1f}."
    return text + "\n\n"


def _is_tree(case):
    return case.startswith("tree:")


def tables(forests, linear):
    many = {case: row for case, row in forests.items() if not _is_tree(case)}
    single = {case: row for case, row in forests.items() if _is_tree(case)}
    return (
        table("Forest training: time (test score, nodes)", many, "train")
        + table("Forest prediction of the test rows", many, "predict")
        + table("Forest prediction of one row", many, "one row")
        + table("One exact tree: time (test score, nodes)", single, "train")
        + table("Linear models: time (and with fastml's default tolerance)", linear, "train")
    )


def draw_chart(forests, linear, path):
    from matplotlib.figure import Figure

    many = {case: row for case, row in forests.items() if not _is_tree(case)}
    panels = [
        ("Training trees and forests", forests, "train"),
        ("Predicting with forests", many, "predict"),
        ("Training linear models", linear, "train"),
    ]
    figure = Figure(figsize=(13, 6.5), layout="constrained")
    for axes, (title, results, job) in zip(figure.subplots(1, 3), panels, strict=True):
        ratios = {case: value for case, row in results.items() if (value := ratio(row, job))}
        names = sorted(ratios, key=ratios.get)
        bars = axes.barh(names, [ratios[name] for name in names], color="#2a6fb0")
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(title=title, xlabel="times as fast as the fastest peer")
        axes.margins(x=0.12, y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
