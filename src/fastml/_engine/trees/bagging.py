"""Which rows each tree trains on. A seed is enough to draw them again, so they are not stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml import _costs
from fastml._dispatch import core
from fastml._errors import ModelFileError
from fastml._model_file import checked_array
from fastml._threads import row_blocks, run_tasks

MAX_ROWS = 10**9  # ranks are compared as int32
MAX_DRAWS_PER_UNIT = 100
HIGHEST_RATE = 2  # as in _kernels/forest/bootstrap.pxi
_LOWEST_RATE = 1e-30  # a normal float32
FEW_HEAVY_ROWS = 5


@dataclass(frozen=True, eq=False)
class Bagging:
    """The samples of the trees from one call of `grow`.

    The bootstrap draws units, which are rows or whole groups.
    """

    seeds: np.ndarray
    n_tree_features: int  # how many features each tree may use
    n_rows: int
    units: np.ndarray | None = None  # each row's, or -1 if it has no weight; None for its index
    strata: np.ndarray | None = None  # (units, draws) for each stratum; None without a bootstrap
    rates: np.ndarray | None = None  # float32: how often each row with weight is drawn, if unequal
    fingerprint: int = 0  # of the training data, once the trees are grown
    # These matter only while trees grow, and are not saved.
    balances_each_sample: bool = False
    drops_levels: bool = True  # at random, which only the other trees of a forest make up for

    @cached_property
    def n_units(self) -> int:
        return self.n_rows if self.units is None else int(self.units.max()) + 1

    @cached_property
    def kept_units(self) -> np.ndarray | None:
        """The units of the rows that have weight."""
        return None if self.units is None else self.units[self.units >= 0]

    @cached_property
    def groups(self) -> np.ndarray | None:
        """`kept_units`, if any unit has several rows."""
        units = self.kept_units
        return None if units is None or len(units) == self.n_units else units

    def make_sampler(self) -> core.RowSampler:
        row_rates = None if self.groups is None else self.rates
        rates = unit_rates(self.rates, self.kept_units)
        return core.RowSampler(self.n_units, self.kept_units, self.strata, rates, row_rates)

    def samples(self) -> list[np.ndarray]:
        """Return the rows that each tree draws, in ascending order and with repeats."""
        rows = np.arange(self.n_rows) if self.units is None else np.flatnonzero(self.units >= 0)
        sampler = self.make_sampler()
        return [rows.repeat(sampler.row_counts(seed)) for seed in self.seeds.tolist()]

    def same_rows_as(self, other: "Bagging") -> bool:
        if (self.n_rows, self.fingerprint) != (other.n_rows, other.fingerprint):
            return False
        if self.units is None or other.units is None:
            return self.units is other.units
        return np.array_equal(self.units, other.units)

    def draws_like(self, other: "Bagging") -> bool:
        rates: tuple[Any, Any] = self.rates, other.rates
        return self.same_rows_as(other) and np.array_equal(*rates)

    def to_state(self) -> dict[str, Any]:
        names = ("n_rows", "units", "strata", "rates", "seeds", "n_tree_features", "fingerprint")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int) -> "Bagging":
        n_rows, units, strata = state["n_rows"], state["units"], state["strata"]
        n_tree_features, fingerprint = state["n_tree_features"], state["fingerprint"]
        valid = all(type(number) is int for number in (n_rows, n_tree_features, fingerprint))
        valid = valid and 0 < n_rows <= MAX_ROWS and 0 < n_tree_features <= n_features
        if units is not None:
            units = checked_array(units, "units", np.int32, (n_rows,))
            valid = valid and units.min() >= -1 and 0 <= units.max() < n_rows
        if strata is not None:
            strata = checked_array(strata, "strata", np.int64, (None, 2))
        seeds = checked_array(state["seeds"], "seeds", np.uint64, (None,))
        rates = state["rates"]
        if rates is not None:
            n_kept = n_rows if units is None else int((units >= 0).sum())
            rates = checked_array(rates, "rates", np.float32, (n_kept,))
            valid = valid and bool(((rates >= 0) & (rates <= HIGHEST_RATE)).all())
        bagging = cls(seeds, n_tree_features, n_rows, units, strata, rates, fingerprint)
        if valid and strata is not None:
            sizes, draws = strata.T.tolist()
            valid = sum(sizes) == bagging.n_units and min(sizes + draws) > 0
            valid = valid and max(draws) <= MAX_DRAWS_PER_UNIT * min(sizes)
            if valid and rates is not None:  # or drawing would take for ever
                totals = _stratum_totals(unit_rates(rates, bagging.kept_units), sizes)
                valid = bool((np.array(draws) <= 2 * MAX_DRAWS_PER_UNIT * totals).all())
        if not valid:
            raise ModelFileError("the description of the trees' samples is not valid")
        return bagging


def cap_heaviest(weights: np.ndarray, count: int) -> np.ndarray:
    """Lower the `count` heaviest weights, but at most a tenth of all, to the next one."""
    place = len(weights) - 1 - min(count, len(weights) // 10)
    return np.minimum(weights, np.partition(weights, place)[place])


def usual_weight(weights: np.ndarray) -> float:
    """Return the mean weight, with a few huge ones cut, lest they crowd out every other row."""
    # A running sum is the same on any CPU.
    return cap_heaviest(weights, FEW_HEAVY_ROWS).cumsum()[-1] / len(weights)


def draw_rates(weights: np.ndarray, usual: float) -> np.ndarray:
    """Return how often each row is drawn on average: in proportion to its weight, up to a cap.

    Weights in the criterion alone would not move a tree whose leaves are pure. The cap keeps a
    heavy row out of bag for 13% of the trees; what it cuts off goes into the criterion.
    """
    return np.clip(weights / usual, _LOWEST_RATE, HIGHEST_RATE).astype(np.float32)


def unit_rates(rates: np.ndarray | None, units: np.ndarray | None) -> Any:
    """A unit is drawn at the highest rate among its rows."""
    if rates is None or units is None:
        return rates
    highest = np.zeros(units.max() + 1, np.float32)
    np.maximum.at(highest, units, rates)
    return highest


def _stratum_totals(rates: np.ndarray, sizes: list[int]) -> np.ndarray:
    return np.diff(rates.cumsum(dtype=np.float64)[np.cumsum(sizes) - 1], prepend=0)


def thinned_strata(sizes: list[int], n_draws: int, rates: np.ndarray | None) -> np.ndarray:
    """Return the `strata` of a Bagging. `rates` are the units'; their cap saves some draws."""
    shares = np.ones(len(sizes)) if rates is None else _stratum_totals(rates, sizes) / sizes
    draws = np.clip(np.rint(n_draws * shares), 1, MAX_DRAWS_PER_UNIT * min(sizes))
    return np.column_stack([sizes, draws]).astype(np.int64)


def in_bag_bits(baggings: Sequence[Bagging], n_jobs: int | None) -> np.ndarray:
    """Return a row of bytes for each tree, with bit `u` set if its sample holds unit `u`."""
    samplers = [bagging.make_sampler() for bagging in baggings]
    samples = [
        (sampler, seed)
        for sampler, bagging in zip(samplers, baggings, strict=True)
        for seed in bagging.seeds.tolist()
    ]
    n_units = baggings[0].n_units
    bits = np.empty((len(samples), (n_units + 7) // 8), np.uint8)

    def mark(block: tuple[int, int], cancel: bytearray) -> None:
        for tree in range(*block):
            sampler, seed = samples[tree]
            bits[tree] = np.packbits(sampler.unit_counts(seed) > 0, bitorder="little")

    blocks = row_blocks(len(samples), 1 + 1_000_000 // n_units)
    run_tasks(mark, blocks, n_jobs, seconds=len(samples) * n_units * _costs.DRAW_UNIT)
    return bits
