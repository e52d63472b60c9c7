"""Sandwich standard errors, and the terms for which the rows are too few to give one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml.linear.inference import Inference

# A row or cluster of more leverage than this is fitted exactly, so its residual shows no noise.
_FULL_LEVERAGE = 1 - 1e-8
_NEGLIGIBLE_SHARE = 1e-6  # of a term's variance


class TrainingRows(NamedTuple):
    """The training data again, as the fit sees it."""

    # Yields blocks of the given rows, or of all, as `Inference.design_rows` does.
    read: Callable[[np.ndarray | None], Iterator[tuple[slice, np.ndarray]]]
    slopes: np.ndarray  # (rows, outputs): the mean loss's derivatives by each row's scores
    curvatures: np.ndarray  # its second derivative by the last score
    counts: np.ndarray  # how many observations each row stands for; 1 if it has no weight
    clusters: np.ndarray | None  # each row's, numbered from 0


def sandwich_variances(
    inference: Inference, contrasts: np.ndarray, rows: TrainingRows, errors: str
) -> np.ndarray:
    """Return each contrast's variance for one target, before any factor for small samples."""
    # A row moves the estimates by its gradient times these.
    influence = np.array(contrasts, order="C")
    core.solve_factored(inference.factor, influence)
    totals = np.zeros((1 if rows.clusters is None else rows.clusters.max() + 1, len(contrasts)))
    for block, values in rows.read(None):
        gradients = (values[:, :, None] * rows.slopes[block, None, :]).reshape(len(values), -1)
        moves = gradients @ influence.T
        if rows.clusters is not None:
            np.add.at(totals, rows.clusters[block], moves)
            continue
        divisors = rows.counts[block]
        if errors in ("HC2", "HC3"):
            leverages = rows.curvatures[block] * (inference.whiten(values) ** 2).sum(axis=1)
            remainders = np.where(leverages < _FULL_LEVERAGE, 1 - leverages / divisors, np.inf)
            divisors = divisors * np.abs(remainders) ** (1 if errors == "HC2" else 2)
        totals += (1 / divisors) @ moves**2
    return totals[0] if rows.clusters is None else (totals**2).sum(axis=0)


def measure_support(
    inference: Inference, contrasts: np.ndarray, rows: TrainingRows
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each contrast rests on one row or cluster, and on about how many it does.

    The first means that without that row or cluster, the data would not determine the contrast.
    The second is the inverse sum of their squared shares of its variance. `inference` is for the
    last output alone.
    """
    directions = inference.whiten(contrasts)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
    roots, clusters = np.sqrt(rows.curvatures)[:, None], rows.clusters
    unseen, squares, leverages = np.zeros(len(contrasts)), np.zeros(len(contrasts)), []
    by_cluster = np.zeros((0 if clusters is None else clusters.max() + 1, len(contrasts)))
    for block, values in rows.read(None):
        whitened = inference.whiten(values) * roots[block]
        shares = (whitened @ directions.T) ** 2
        leverages.append((whitened**2).sum(axis=1))
        if clusters is None:
            unseen += shares[leverages[-1] > _FULL_LEVERAGE].sum(axis=0)
            squares += (1 / rows.counts[block]) @ shares**2
        else:
            np.add.at(by_cluster, clusters[block], shares)
    if clusters is not None:
        squares = (by_cluster**2).sum(axis=0)
        totals = np.bincount(clusters, np.concatenate(leverages))
        for cluster in np.flatnonzero(totals > _FULL_LEVERAGE):
            members = np.flatnonzero(clusters == cluster)
            whitened = np.empty((0, inference.rank))
            for block, values in rows.read(members):
                whitened = np.vstack([whitened, inference.whiten(values) * roots[members[block]]])
                if len(whitened) > inference.rank:  # fewer rows with the same products
                    whitened = np.linalg.qr(whitened, "r")
            sizes, vectors = np.linalg.eigh(whitened @ whitened.T)
            own = vectors[:, sizes > _FULL_LEVERAGE].T @ whitened
            unseen += ((own @ directions.T) ** 2).sum(axis=0)
    return unseen > _NEGLIGIBLE_SHARE, 1 / np.maximum(squares, 1e-300)
