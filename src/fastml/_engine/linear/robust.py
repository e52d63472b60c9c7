"""Sandwich standard errors, and the terms for which the rows are too few to give one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastml._engine.linear.factor import solve_factored
from fastml._engine.linear.inference import Inference

# A row or cluster of more leverage than this is fitted exactly, so its residual shows no noise.
_FULL_LEVERAGE = 1 - 1e-8
_NEGLIGIBLE_SHARE = 1e-6  # of a term's variance
# On fewer rows or clusters, a robust test at 5% rejects a true hypothesis over 15% of the time.
# Small tables are asked for fewer, since the degrees of freedom of their tests allow for it.
_FEWEST_ROWS, _FEWEST_CLUSTERS = 4.9, 2.5


class TrainingRows(NamedTuple):
    """The training data again, as the fit sees it."""

    # Yields blocks of the given rows, or of all, as `Inference.design_rows` does.
    read: Callable[[np.ndarray | None], Iterator[tuple[slice, np.ndarray]]]
    slopes: np.ndarray  # (targets, rows, outputs): the mean loss's derivatives by the scores
    curvatures: np.ndarray  # its second derivative by the last score
    counts: np.ndarray  # how many observations each row stands for; 1 if it has no weight
    n_observations: int
    clusters: np.ndarray | None  # each row's, numbered from 0


def sandwich_variances(
    inference: Inference, contrasts: np.ndarray, rows: TrainingRows, errors: str
) -> np.ndarray:
    """Return the variance of each contrast, as (targets, contrasts)."""
    # A row moves the estimates by its gradient times these.
    influence = solve_factored(inference.factor, contrasts)
    n_rows, clusters = rows.n_observations, rows.clusters
    n_clusters = 1 if clusters is None else clusters.max() + 1
    totals = np.zeros((len(rows.slopes), n_clusters, len(contrasts)))
    for block, values in rows.read(None):
        divisors = rows.counts[block]
        if errors in ("HC2", "HC3"):
            leverages = rows.curvatures[block] * (inference.whiten(values) ** 2).sum(axis=1)
            remainders = np.where(leverages < _FULL_LEVERAGE, 1 - leverages / divisors, np.inf)
            divisors = divisors * np.abs(remainders) ** (1 if errors == "HC2" else 2)
        for total, slopes in zip(totals, rows.slopes[:, block], strict=True):
            moves = (values[:, :, None] * slopes[:, None]).reshape(len(values), -1) @ influence.T
            if clusters is None:
                total += (1 / divisors) @ moves**2
            else:
                np.add.at(total, clusters[block], moves)
    freedom = inference.residual_freedom(n_rows)
    if clusters is None:
        return totals[:, 0] * (n_rows / freedom if errors == "HC1" else 1)
    return (totals**2).sum(axis=1) * n_clusters / (n_clusters - 1) * (n_rows - 1) / freedom


def find_unsupported(
    inference: Inference, contrasts: np.ndarray, rows: TrainingRows
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each contrast rests on one row or cluster, and whether on too few.

    The first means that without that row or cluster, the data would not determine the contrast.
    The second goes by their effective number: the inverse sum of their squared shares of variance.
    """
    inference = inference.of_last_output(contrasts.shape[1])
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
    fewest = min(_FEWEST_ROWS, rows.n_observations / 20)
    if clusters is not None:
        fewest = min(_FEWEST_CLUSTERS, clusters.max() / 5)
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
    return unseen > _NEGLIGIBLE_SHARE, squares * fewest > 1
