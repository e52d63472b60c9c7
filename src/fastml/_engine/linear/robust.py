"""Sandwich standard errors, and the terms for which the rows are too few to give one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastml._dispatch import core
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
    # Each row's cluster, numbered from 0. Two ways of clustering are followed by their pairs.
    clusterings: list[np.ndarray]
    n_nested: int  # the absorbed effects that lie within clusters

    @property
    def n_clusters(self) -> int:
        return min(int(clusters.max()) for clusters in self.clusterings) + 1


def sandwich_covariances(
    inference: Inference, contrasts: np.ndarray, rows: TrainingRows, errors: str
) -> np.ndarray:
    """Return the covariances of the contrasts, as (targets, contrasts, contrasts)."""
    # A row moves the estimates by its gradient times these.
    influence = solve_factored(inference.factor, contrasts)
    n_rows, n_targets, size = rows.n_observations, len(rows.slopes), len(contrasts)
    covariances = np.zeros((n_targets, size, size))
    totals = [np.zeros((n_targets, own.max() + 1, influence.shape[1])) for own in rows.clusterings]
    for block, values in rows.read(None):
        divisors = rows.counts[block]
        if errors in ("HC2", "HC3"):
            leverages = rows.curvatures[block] * (inference.whiten(values) ** 2).sum(axis=1)
            remainders = np.where(leverages < _FULL_LEVERAGE, 1 - leverages / divisors, np.inf)
            divisors = divisors * np.abs(remainders) ** (1 if errors == "HC2" else 2)
        for at, slopes in enumerate(rows.slopes[:, block]):
            gradients = np.multiply(values[:, :, None], slopes[:, None], order="C")
            gradients = gradients.reshape(len(values), -1)
            for total, clusters in zip(totals, rows.clusterings, strict=True):
                core.move_between_levels(gradients, None, total[at], clusters[None, block])
            if not totals:
                moves = gradients @ influence.T / np.sqrt(divisors)[:, None]
                covariances[at] += moves.T @ moves
    freedom = inference.residual_freedom(n_rows) + rows.n_nested
    if not totals:
        return covariances * (n_rows / freedom if errors == "HC1" else 1)
    # Two ways count twice what shares both clusters (Cameron, Gelbach and Miller).
    for total, sign in zip(totals, (1, 1, -1), strict=False):
        moves = total @ influence.T
        covariances += sign * (moves.transpose(0, 2, 1) @ moves)
    return covariances * rows.n_clusters / (rows.n_clusters - 1) * (n_rows - 1) / freedom


def find_unsupported(
    inference: Inference, contrasts: np.ndarray, rows: TrainingRows, clusters: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each contrast rests on one row or cluster, and whether on too few.

    The first means that without that row or cluster, the data would not determine the contrast.
    The second goes by their effective number: the inverse sum of their squared shares of variance.
    """
    inference = inference.of_last_output(contrasts.shape[1])
    directions = inference.whiten(contrasts)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-300)
    roots = np.sqrt(rows.curvatures)[:, None]
    unseen, squares, leverages = np.zeros(len(contrasts)), np.zeros(len(contrasts)), []
    by_cluster = np.zeros((0 if clusters is None else clusters.max() + 1, len(contrasts)))
    for block, values in rows.read(None):
        whitened = inference.whiten(values) * roots[block]
        shares = (whitened @ directions.T) ** 2
        leverages.append(np.einsum("ij,ij->i", whitened, whitened))
        if clusters is None:
            unseen += shares[leverages[-1] > _FULL_LEVERAGE].sum(axis=0)
            squares += (1 / rows.counts[block]) @ shares**2
        else:
            core.move_between_levels(shares, None, by_cluster, clusters[None, block])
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
