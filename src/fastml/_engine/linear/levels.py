"""The least-squares fit of columns on the levels of several categories, with no dummy columns."""

import numpy as np

from fastml._dispatch import core
from fastml._scikit_learn import warn_convergence

_TOLERANCE = 1e-10  # of the gradient, against the length of the column
_MAX_STEPS = 10_000


class Levels:
    """Each row's level in each category. Levels are numbered on from one category to the next."""

    def __init__(self, codes: np.ndarray, starts: np.ndarray, weights: np.ndarray | None) -> None:
        """`codes` is categories × rows, int32; `starts` ends with the number of levels."""
        self.codes, self.starts, self.weights = codes, starts, weights
        self.size = int(starts[-1])

    def _sum(
        self, values: np.ndarray, sources: np.ndarray | None, targets: np.ndarray
    ) -> np.ndarray:
        sums = np.zeros((self.size, values.shape[1]))
        core.move_between_levels(values, sources, sums, targets, self.weights)
        return sums

    def fit(self, values: np.ndarray) -> np.ndarray:
        """Return levels × columns effects, whose sums come nearest to rows × columns `values`.

        The first category, which should be the largest, is eliminated exactly. Conjugate gradients
        solve for the others (the Schur complement), on all columns at once.
        """
        codes, split = self.codes, self.starts[1]
        totals = sum(np.bincount(own, self.weights, self.size) for own in codes)
        inverses = 1 / np.where(totals, totals, np.inf)[:, None]
        sums = self._sum(values, None, codes)
        effects = np.zeros_like(sums)
        effects[:split] = sums[:split] * inverses[:split]
        if len(codes) == 1:
            return effects
        first, rest, inverses, own = codes[:1], codes[1:], inverses[split:], inverses[:split]
        residual = sums[split:] - self._sum(effects, first, rest)[split:]
        operands = (
            (values, values) if self.weights is None else (values, values * self.weights[:, None])
        )
        enough = _TOLERANCE**2 * _column_dots(*operands)
        direction = np.zeros_like(sums)
        direction[split:] = residual * inverses
        length = _column_dots(residual, direction[split:])
        for _ in range(_MAX_STEPS):
            if not (is_open := length > enough).any():
                return effects
            direction[:split] = self._sum(direction, rest, first)[:split] * -own
            image = self._sum(direction, codes, rest)[split:]
            curvature = _column_dots(direction[split:], image)
            rate = length / np.where(is_open & (curvature > 0), curvature, np.inf)
            effects += rate * direction
            residual -= rate * image
            scaled = residual * inverses
            before, length = length, _column_dots(residual, scaled)
            direction[split:] *= length / np.where(is_open, before, np.inf)
            direction[split:] += scaled
        warn_convergence(f"the absorbed effects did not converge in {_MAX_STEPS} steps")
        return effects

    def subtract(self, effects: np.ndarray, values: np.ndarray) -> None:
        """Take each row's effects off its values."""
        core.move_between_levels(-effects, self.codes, values, None)

    def informative_rows(self) -> np.ndarray | None:
        """Return the rows with weight that no level of their own fits exactly; None for all."""
        is_kept = np.ones(self.codes.shape[1], bool) if self.weights is None else self.weights > 0
        codes = self.codes if is_kept.all() else self.codes[:, is_kept]
        counts = np.bincount(codes.ravel(), minlength=self.size)
        while True:  # leaving out one singleton may make another
            if not (is_single := counts == 1).any():
                return None if is_kept.all() else np.flatnonzero(is_kept)
            rows = np.flatnonzero(is_single.take(self.codes).any(axis=0) & is_kept)
            is_kept[rows] = False
            counts -= np.bincount(self.codes[:, rows].ravel(), minlength=self.size)

    def take(self, rows: np.ndarray | None) -> "Levels":
        """Return the levels of these rows, or of all."""
        if rows is None:
            return self
        weights = None if self.weights is None else self.weights[rows]
        return Levels(self.codes.take(rows, axis=1), self.starts, weights)

    def _counts(self) -> list[int]:
        is_present = np.zeros(self.size, bool)
        is_present[self.codes] = True
        return np.add.reduceat(is_present, self.starts[:-1], dtype=np.int64).tolist()

    def rank(self) -> int:
        """Count the independent effects: exactly for two categories, and for more never too few.

        Each connected set of two categories' levels shares one constant between them.
        """
        codes, counts = self.codes, self._counts()
        return counts[0] + sum(
            min(
                core.count_joins(codes[earlier], codes[at], self.size) - counts[earlier]
                for earlier in range(at)
            )
            for at in range(1, len(codes))
        )

    def count_nested(self, clusterings: list[np.ndarray]) -> int:
        """Count the effects, beyond a constant, of categories whose levels lie within clusters."""
        homes, total = np.empty(self.size, np.int32), 0
        for codes, count in zip(self.codes, self._counts(), strict=True):
            for clusters in clusterings:
                homes[codes] = clusters
                if np.array_equal(homes[codes], clusters):
                    total += count - 1
                    break
        return total


def _column_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", a, b)
