"""Which rows each tree trains on. A seed is enough to draw them again, so they are not stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._dispatch import core
from fastml._errors import ModelFileError
from fastml._model_file import checked_array
from fastml._threads import row_blocks, run_tasks

MAX_ROWS = 10**9  # ranks are compared as int32
MAX_DRAWS_PER_UNIT = 100
_SECONDS_PER_DRAW = 3e-9


@dataclass(frozen=True, eq=False)
class Bagging:
    """The samples of the trees from one call of `train`.

    The bootstrap draws units, which are rows or whole groups.
    """

    n_rows: int
    units: np.ndarray | None  # each row's unit, -1 if it has no weight; None if that is its index
    strata: np.ndarray | None  # (units, draws) for each stratum; None without a bootstrap
    seeds: np.ndarray
    n_tree_features: int  # how many features each tree may use
    fingerprint: int  # of the training data

    @cached_property
    def n_units(self) -> int:
        return self.n_rows if self.units is None else int(self.units.max()) + 1

    def unit_counts(self, seed: int) -> np.ndarray:
        if self.strata is None:
            return np.ones(self.n_units, np.uint8)
        return core.bootstrap_counts(seed, self.strata, self.n_units)

    def row_counts(self, seed: int) -> np.ndarray:
        """Return how often the tree with this seed draws each row."""
        counts = self.unit_counts(seed)
        return counts if self.units is None else np.append(counts, np.uint8(0))[self.units]

    def same_rows_as(self, other: "Bagging") -> bool:
        if (self.n_rows, self.fingerprint) != (other.n_rows, other.fingerprint):
            return False
        if self.units is None or other.units is None:
            return self.units is other.units
        return np.array_equal(self.units, other.units)

    def to_state(self) -> dict[str, Any]:
        names = ("n_rows", "units", "strata", "seeds", "n_tree_features", "fingerprint")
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
        bagging = cls(n_rows, units, strata, seeds, n_tree_features, fingerprint)
        if valid and strata is not None:
            sizes, draws = strata.T.tolist()
            valid = sum(sizes) == bagging.n_units and min(sizes + draws) > 0
            valid = valid and max(draws) <= MAX_DRAWS_PER_UNIT * min(sizes)
        if not valid:
            raise ModelFileError("the description of the trees' samples is not valid")
        return bagging


def in_bag_bits(baggings: Sequence[Bagging], n_jobs: int | None) -> np.ndarray:
    """Return a row of bytes for each tree, with bit `u` set if its sample holds unit `u`."""
    samples = [(bagging, seed) for bagging in baggings for seed in bagging.seeds.tolist()]
    n_units = baggings[0].n_units
    bits = np.empty((len(samples), (n_units + 7) // 8), np.uint8)

    def mark(block: tuple[int, int], cancel: bytearray) -> None:
        for tree in range(*block):
            bagging, seed = samples[tree]
            bits[tree] = np.packbits(bagging.unit_counts(seed) > 0, bitorder="little")

    blocks = row_blocks(len(samples), 1 + 1_000_000 // n_units)
    run_tasks(mark, blocks, n_jobs, seconds=len(samples) * n_units * _SECONDS_PER_DRAW)
    return bits
