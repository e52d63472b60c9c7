"""Draw a tree's bootstrap sample from all the partitions.

As on one machine, a row is drawn at a rate in proportion to its weight, up to a cap, and carries
the rest of its weight into the criterion. A stratum is all the rows, or one of balanced classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastml._dispatch import core
from fastml._engine.trees.bagging import FEW_HEAVY_ROWS, draw_rates
from fastml.dask._rows import Rows


class Stratum(NamedTuple):
    """One partition's rows with weight, in one stratum."""

    size: int
    heaviest: np.ndarray  # a few weights
    other_weight: float  # the sum of the rest


@dataclass(frozen=True, eq=False)
class Sampler:
    """Shares a tree's draws, which are with replacement, among the partitions."""

    sizes: np.ndarray  # partitions × strata: the rows that have weight
    n_draws: int  # from each stratum, before the cap on rates saves some
    rates: np.ndarray  # partitions × strata: the sums of the rows' rates
    usual_weights: list[float] | None  # in each stratum, the weight whose rate is 1

    def share_out(self, seed: int) -> tuple[np.ndarray, list[int]]:
        """Return partitions × strata draws for one tree, and a seed for each partition."""
        random = np.random.default_rng(seed)
        draws = np.zeros_like(self.sizes)
        for stratum in np.flatnonzero(self.sizes.any(axis=0)):
            holders = np.flatnonzero(self.sizes[:, stratum])
            rates, size = self.rates[holders, stratum], self.sizes[:, stratum].sum()
            n_draws = max(1, round(self.n_draws * min(rates.sum() / size, 1)))
            draws[holders, stratum] = random.multinomial(n_draws, rates / rates.sum())
        return draws, random.integers(2**63, size=len(draws)).tolist()


def _strata(rows: Rows, n_strata: int) -> list[np.ndarray]:
    """Return the rows with weight in each stratum."""
    kept = np.arange(len(rows.targets)) if rows.weights is None else np.flatnonzero(rows.weights)
    if n_strata == 1:
        return [kept]
    codes = rows.targets[kept, 0].astype(np.min_scalar_type(n_strata))
    ends = np.bincount(codes, minlength=n_strata).cumsum()
    return np.split(kept[codes.argsort(kind="stable")], ends[:-1])


def _weights(rows: Rows, members: np.ndarray) -> np.ndarray:
    return np.ones(len(members)) if rows.weights is None else rows.weights[members]


def measure_partition(rows: Rows, n_strata: int) -> tuple[list[Stratum], int]:
    """Return the strata, and the bytes that the rows take with their weights."""
    matrix = rows.matrix
    is_dense = isinstance(matrix, np.ndarray)
    n_bytes = matrix.nbytes if is_dense else matrix.data.nbytes + matrix.indices.nbytes
    n_bytes += rows.targets.nbytes + 8 * len(rows.targets)
    strata = []
    for members in _strata(rows, n_strata):
        others, heaviest = np.split(np.sort(_weights(rows, members)), [-1 - FEW_HEAVY_ROWS])
        strata.append(Stratum(len(members), heaviest.copy(), float(others.sum())))
    return strata, n_bytes


def usual_weight(parts: tuple[Stratum, ...]) -> float:
    """Return a stratum's mean weight, with a few huge ones cut, lest they take every draw."""
    sizes, heaviest, other_weights = zip(*parts, strict=True)
    if not (size := sum(sizes)):
        return 1.0
    weights = np.sort(np.concatenate(heaviest))
    limit = weights[-1 - min(FEW_HEAVY_ROWS, size // 10)]
    return float(np.minimum(weights, limit).sum() + sum(other_weights)) / size


def _rates(rows: Rows, members: np.ndarray, usual: float) -> np.ndarray:
    return draw_rates(_weights(rows, members), usual).astype(np.float64)


def sum_rates(rows: Rows, usual_weights: list[float]) -> list[float]:
    """Return the sum of one partition's rates in each stratum."""
    strata = zip(_strata(rows, len(usual_weights)), usual_weights, strict=True)
    return [float(_rates(rows, members, usual).sum()) for members, usual in strata]


def draw_rows(rows: Rows, draws: list[int], seed: int, usual_weights: list[float] | None) -> Rows:
    """Return the distinct rows drawn from one partition, weighted by how often they were."""
    strata = _strata(rows, len(draws))
    units = np.concatenate(strata)
    if usual_weights is None:
        plan = np.array(list(zip(map(len, strata), draws, strict=True)), np.int64)
        factors = core.RowSampler(len(units), None, plan).unit_counts(seed)
    else:
        random, parts = np.random.default_rng(seed), []
        for members, n_draws, usual in zip(strata, draws, usual_weights, strict=True):
            if len(rates := _rates(rows, members, usual)):
                parts.append(random.multinomial(n_draws, rates / rates.sum()) / rates)
        factors = np.concatenate(parts)
    drawn = np.flatnonzero(factors)
    return rows.take(units[drawn])._replace(weights=factors[drawn] * _weights(rows, units[drawn]))
