"""Put a score into words, with what it should be compared to and what it hides."""

from collections.abc import Iterator

from fastml._reader.names import counted, listing, shorten
from fastml._text import aligned
from fastml.cli.console import Report, number
from fastml.cli.rows import pasteable

_MAX_CLASSES_SHOWN = 12
_POOR_RECALL = 1 / 3
_HEADLINES = {
    "r2": "R²",
    "concordance": "concordance",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
}


def headlines(score: Report) -> dict[str, float]:
    """Return the figures to keep with a model, each under a name that says which rows it is of."""
    return {
        f"{score['measured_on'].capitalize()} {name}": float(score[key])
        for key, name in _HEADLINES.items()
        if score.get(key) is not None
    }


def score_lines(score: Report) -> Iterator[str]:
    """Describe a score; its "measured_on" says which rows it comes from."""
    rows = counted(score["rows"], score["measured_on"] + " row")
    yield f"Score on {rows}{', weighted' * ('weighted' in score)}:"
    if score["measured_on"] == "training":
        yield "  Too few rows, groups or rows of a class to hold any out, so this score flatters."
    if "concordance" in score:
        found = _figure(score["concordance"], "no two rows compare", " (chance is 0.5)")
        yield from aligned([["concordance", found], ["events", f"{score['events']:,}"]])
    elif "accuracy" in score:
        yield from _class_lines(score)
    else:
        errors = ("root_mean_squared_error", "mean_absolute_error")
        yield from aligned(
            [
                ["R²", _figure(score["r2"], "the target is constant")],
                *([key.replace("_", " "), number(score[key])] for key in errors),
            ]
        )


def _figure(value: float | None, why_undefined: str, remark: str = "") -> str:
    return f"undefined: {why_undefined}" if value is None else f"{value:z.4f}{remark}"


def _class_lines(score: Report) -> Iterator[str]:
    if threshold := score.get("threshold"):
        yield (
            f"  Predicting {threshold['class']} where its probability is at least "
            f"{threshold['probability']:g}"
        )
    yield from (f"  {line}" for line in _missed_classes(score))
    commonest = f"always guessing the commonest class gives {score['baseline_accuracy']:.4f}"
    shares = f"lower is better; the classes' shares alone give {score['baseline_log_loss']:.4f}"
    yield from aligned(
        [
            ["accuracy", f"{score['accuracy']:.4f} ({commonest})"],
            ["balanced accuracy", f"{score['balanced_accuracy']:.4f}"],
            ["AUC", _figure(score["auc"], "it needs rows of two classes", " (chance is 0.5)")],
            ["log loss", f"{score['log_loss']:.4f} ({shares})"],
        ]
    )
    confusion = score["confusion"]
    if len(confusion) > _MAX_CLASSES_SHOWN:
        return
    names = [shorten(str(label), 14) for label in confusion]
    rows = [["actual \\ predicted", *names, "recall", "precision"]]
    for label, counts in confusion.items():
        rates = [score["classes"][label][key] for key in ("recall", "precision")]
        rows.append(
            [
                shorten(str(label)),
                *(f"{counts.get(predicted, 0):,}" for predicted in confusion),
                *("" if rate is None else f"{rate:.1%}" for rate in rates),
            ]
        )
    yield ""
    yield from aligned(rows, numeric=True)


def _missed_classes(score: Report) -> Iterator[str]:
    """Say which classes are mostly missed: accuracy stays high without a rare one."""
    missed = {
        label: figures
        for label, figures in score["classes"].items()
        if figures["recall"] is not None and figures["recall"] < _POOR_RECALL
    }
    if len(missed) > 1:
        names = listing(list(missed), 5)
        yield f"Warning: the model misses most rows of {len(missed):,} classes: {names}."
    elif missed:
        ((label, figures),) = missed.items()
        yield (
            f"Warning: the model misses {1 - figures['recall']:.1%} of the rows whose class is "
            f"{shorten(str(label))}."
        )
        if "threshold" not in score and score["auc"] is not None and figures["share"] < 0.5:
            # With true probabilities, this gives two classes their best balanced accuracy.
            option = pasteable(threshold=f"{label}={figures['share']:.2g}")
            yield f"To find more, at the price of false alarms, predict or evaluate with {option}"
