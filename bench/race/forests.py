"""Time one library's forest: training, the first batch, later batches and one row."""

import math
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd

from bench.datasets import as_numbers
from bench.race.adapters import ADAPTERS
from bench.race.timing import FAR_BEHIND, best_seconds, once
from bench.race.worker import Unable

LIBRARIES = list(ADAPTERS)
CLOSE = 2  # a peer trains again only if it is within this factor of the best so far
PATIENCE = 4.0  # seconds, after which fewer than three seeds will do
HOPELESS = 4.0  # seconds; a peer that would be far behind and take longer is left out
BUDGET = 0.3  # seconds, within which a quick training is repeated with further seeds
PREDICTION_BUDGET = 0.05
WARMING_ROWS = 60


def prepare(X, y):
    """Return (X, y, test X, test y) for the table as numbers, and as a frame if it is one."""
    order = np.random.default_rng(0).permutation(len(y))
    kept, held = np.split(order, [len(y) * 4 // 5])
    if not isinstance(X, pd.DataFrame):
        return (X[kept], y[kept], X[held], y[held]), None
    return prepare(as_numbers(X), y)[0], (X.iloc[kept], y[kept], X.iloc[held], y[held])


def make_adapter(library, case, X, y, n_threads):
    n_classes = 0 if y.dtype.kind == "f" else int(y.max()) + 1
    settings = {"max_depth": None, "min_samples_leaf": 1}
    if case.n_trees:
        max_features = math.isqrt(X.shape[1]) if n_classes else X.shape[1]
        settings |= {"n_estimators": case.n_trees, "max_features": max_features}
    elif library not in ("fastml", "scikit-learn"):
        raise Unable("has no such model")
    return ADAPTERS[library](settings | case.settings, n_classes, n_threads)


def score(y, predicted):
    if y.dtype.kind == "f":
        return float(1 - np.mean((y - predicted) ** 2) / y.var())
    return float(np.mean(y == predicted))


def run_seeds(adapter, train, X_test, y_test, best_peer=math.inf):
    """Train with one seed after another; return the figures and the last model.

    A first batch happens once for each model, and some peers train only once. Its time is
    therefore a median, which unlike the least does not fall with the number of runs.
    """
    trainings, firsts, scores = [], [], []

    def first_batch(model):
        predict = adapter.predictor(model)
        return predict, predict(X_test)

    while sum(trainings) < (PATIENCE if len(trainings) < 3 else BUDGET) and len(trainings) < 20:
        model = predict = None
        seconds, model = once(train, len(trainings) + 1)
        first, (predict, predicted) = once(first_batch, model)
        trainings.append(seconds)
        firsts.append(first)
        scores.append(score(y_test, predicted))
        if not adapter.trains or min(trainings) > CLOSE * best_peer:
            break
    figures = {"first": median(firsts), "score": mean(scores), "seeds": len(scores)}
    figures["later"] = best_seconds(partial(predict, X_test), PREDICTION_BUDGET)[0]
    return figures | ({"train": min(trainings)} if adapter.trains else {}), model


def own_figures(model, train, X_test):
    """Time what is asked of fastml alone."""
    import fastml

    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        loaded = median(once(fastml.load(path).predict, X_test)[0] for _ in range(3))
    figures = {"loaded": loaded, "nodes": sum(tree.node_count for tree in model.ensemble.trees)}
    figures["apply"] = best_seconds(partial(model.apply, X_test), PREDICTION_BUDGET)[0]
    if hasattr(model, "oob_score"):
        # In turns, since the difference is smaller than the machine's drift.
        pairs = [[once(partial(train, 1, oob_score=on))[0] for on in (False, True)] for _ in "abc"]
        figures["without oob"], figures["with oob"] = map(min, zip(*pairs, strict=True))
    return figures


def measure(library, case, table, n_threads, others):
    """Return a library's figures. `others` has those of fastml and the peers that ran before."""
    (X, y, X_test, y_test), frames = table
    adapter = make_adapter(library, case, X, y, n_threads)
    if library != "fastml":
        adapter.expect(len(y), others["fastml"]["nodes"])
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y)) if case.weighted else None
    peers = [] if library == "fastml" else [others[name] for name in others if name != "fastml"]
    best_peer = min((peer["train"] for peer in peers if "train" in peer), default=math.inf)

    def trainer(n_rows):
        rows = adapter.convert(X[:n_rows], for_training=True)
        return partial(adapter.train, rows, y[:n_rows], weights[:n_rows] if case.weighted else None)

    if adapter.trains:
        warm_up(adapter, trainer, X_test, len(y), best_peer)
    train, row = trainer(len(y)), adapter.convert(X_test[:1], for_training=False)
    X_test = adapter.convert(X_test, for_training=False)
    figures, model = run_seeds(adapter, train, X_test, y_test, best_peer)
    predict_row = partial(adapter.row_predictor(model), row)
    predict_row()
    figures["one row"] = best_seconds(predict_row, PREDICTION_BUDGET)[0]
    if library == "fastml":
        figures |= own_figures(model, train, X_test) | {"shape": X.shape}
        if frames:
            on_frame, _ = run_seeds(adapter, partial(adapter.train, *frames[:2], None), *frames[2:])
            figures |= {f"frame {name}": value for name, value in on_frame.items()}
    return figures


def warm_up(adapter, trainer, X_test, n_rows, best_peer):
    """Load the library, and stop here if a tenth of the rows shows that it has no hope."""
    adapter.predictor(trainer(WARMING_ROWS)(1))(
        adapter.convert(X_test[:WARMING_ROWS], for_training=False)
    )
    limit = max(FAR_BEHIND * best_peer, HOPELESS)
    if n_rows >= 1000 and best_peer < math.inf and 10 * once(trainer(n_rows // 10), 1)[0] > limit:
        raise Unable("too slow")
