"""Squared-loss training in chunks, from sums of products that do not grow with the rows.

The sums are double-double, so chunks may lie far apart and still merge without loss. Their columns
are a 1, the design columns, the targets, and an indicator for each numeric column that has had a
gap. A gap counts as the origin; its indicator lets the final mean take that place afterwards.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._data import Matrix
from fastml._dispatch import core
from fastml._engine.linear.design import Design
from fastml._engine.linear.encoding import Encoding, Layout
from fastml._engine.linear.inference import pack, unpack
from fastml._engine.linear.passes import Moments, exact_origin, find_moments
from fastml._errors import ModelFileError
from fastml._model_file import checked_array


@dataclass(frozen=True)
class Stream:
    """The sums of all rows so far."""

    encoding: Encoding
    sums: np.ndarray  # (high, low) × columns × columns, symmetric
    origin: np.ndarray  # of the 1 (always zero), the design columns and the targets
    gapped: np.ndarray  # the coefficient that each indicator belongs to
    n_rows: int
    is_precise: bool  # whether every chunk was summed to all 32 digits

    @classmethod
    def from_moments(
        cls, encoding: Encoding, layout: Layout, moments: Moments, n_rows: int
    ) -> "Stream":
        """Return the sums of rows whose covariances are known."""
        assert moments.covariances is not None
        ones, offsets = layout.n_columns, moments.offsets.copy()
        offsets[ones] = 1
        products = moments.covariances + np.outer(offsets, offsets)
        products[ones, ones] = 1
        order = _stream_order(layout, len(offsets))
        sums = np.zeros((2, *products.shape))
        sums[0] = moments.weight * products[np.ix_(order, order)]
        return cls(encoding, sums, moments.shift[order], np.empty(0, np.int64), n_rows, False)

    @property
    def layout(self) -> Layout:
        return Layout(0, self.encoding.n_coefficients)

    @property
    def n_targets(self) -> int:
        return len(self.origin) - self.encoding.n_coefficients - 1

    def widened(
        self, encoding: Encoding, code_maps: list[np.ndarray | None], gapped: np.ndarray
    ) -> "Stream":
        """Return the same sums with room for new levels, and for these indicators."""
        old, size = self.encoding, len(self.origin)
        if encoding is old and len(gapped) == len(self.gapped):
            return self
        places = coefficient_places(old, encoding, code_maps)
        new_size = size + encoding.n_coefficients - old.n_coefficients
        indicators = new_size + np.searchsorted(gapped, places[self.gapped])
        for at, coefficient in enumerate(self.gapped):
            if places[coefficient] < 0:  # a blank column became a category: its gaps are a level
                position = old.offsets.searchsorted(coefficient, "right")
                indicators[at] = encoding.offsets[position]
        targets = np.arange(new_size - self.n_targets, new_size)
        places = np.concatenate([[0], np.where(places < 0, -1, places + 1), targets, indicators])
        kept = np.flatnonzero(places >= 0)
        sums = np.zeros((2, new_size + len(gapped), new_size + len(gapped)))
        sums[:, places[kept, None], places[kept]] = self.sums[:, kept[:, None], kept]
        origin, kept = np.zeros(new_size), kept[kept < size]
        origin[places[kept]] = self.origin[kept]
        return replace(self, encoding=encoding, sums=sums, origin=origin, gapped=gapped)

    def sums_about(self, origin: np.ndarray, fills: np.ndarray) -> np.ndarray:
        """Return the sums about another origin, with gaps counted as `fills`."""
        sums, size = self.sums.copy(), len(origin)
        for at, coefficient in enumerate(self.gapped):
            own = slice(coefficient + 1, coefficient + 2)
            columns = np.array([coefficient + 1])
            core.add_column_precisely(sums, size + at, columns, fills[own], self.origin[own])
        core.add_column_precisely(sums, 0, np.arange(size), self.origin, origin)
        return sums

    def merged(self, other: "Stream") -> "Stream":
        """Add a stream that has the same columns."""
        sums = other.sums_about(self.origin, self.origin)
        core.add_precisely(sums, self.sums)
        is_precise = self.is_precise and other.is_precise
        return replace(self, sums=sums, n_rows=self.n_rows + other.n_rows, is_precise=is_precise)

    def _means(self) -> np.ndarray:
        size = len(self.origin)
        present = np.full(size, self.sums[0, 0, 0])
        present[self.gapped + 1] -= self.sums[0, 0, size:]
        present[present <= 1e-13 * present[0]] = np.inf
        means = self.origin + self.sums[0, 0, :size] / present
        means[0] = 0
        return means

    def moments(self) -> Moments:
        """Return the moments, with gaps counted as the means."""
        means = self._means()
        order = np.argsort(_stream_order(self.layout, len(means)))
        products = self.sums_about(means, means)[0][np.ix_(order, order)]
        shift = means[order]
        weight, offsets, _ = core.centre_products(products, shift, 0, self.layout.n_columns)
        return Moments(weight, shift, offsets, products.diagonal(), products)

    def precise_products(self, origin: np.ndarray) -> np.ndarray:
        size = len(origin)
        moved = self.sums_about(origin[_stream_order(self.layout, size)], self._means())
        return np.ascontiguousarray(moved[:, :size, :size])

    def to_state(self) -> dict[str, Any]:
        """Return the sums as plain arrays; the low half only if all its digits are right."""
        # About the means, the high half alone loses nothing that matters.
        origin = self.origin if self.is_precise else self._means()
        high, low = self.sums_about(origin, origin)
        return {
            "high": pack(high),
            "low": pack(low) if self.is_precise else None,
            "origin": origin,
            "gapped": self.gapped,
            "n_rows": self.n_rows,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], encoding: Encoding, n_targets: int) -> "Stream":
        """Rebuild a stream from `to_state`, trusting none of it."""
        width = encoding.n_coefficients
        origin = checked_array(state["origin"], "origin", np.float64, (1 + width + n_targets,))
        gapped = checked_array(state["gapped"], "gapped", np.int64, (None,))
        numeric = encoding.offsets[:-1][encoding.schema.level_counts == 0]
        n_rows, size = state["n_rows"], len(origin) + len(gapped)
        if not np.array_equal(gapped, np.intersect1d(gapped, numeric)):
            raise ModelFileError("the columns with gaps are not valid")
        high = unpack(state["high"], "high", size)
        low = np.zeros_like(high) if state["low"] is None else unpack(state["low"], "low", size)
        if type(n_rows) is not int or n_rows < 1 or not high[0, 0] > 0 or origin[0] != 0:
            raise ModelFileError("the streamed sums are not valid")
        return cls(
            encoding, _mirrored([high, low]), origin, gapped, n_rows, state["low"] is not None
        )


def _mirrored(halves: Any) -> np.ndarray:
    sums = np.array(halves)
    for half in sums:
        core.mirror_upper(half)
    return sums


def _stream_order(layout: Layout, size: int) -> np.ndarray:
    """Return where each of a stream's columns is among those of a pass."""
    ones = layout.n_columns
    places = layout.to_coefficients(np.arange(ones))
    return np.concatenate([[ones], places, np.arange(ones + 1, size)])


def coefficient_places(
    old: Encoding, new: Encoding, code_maps: list[np.ndarray | None]
) -> np.ndarray:
    """Return each old coefficient's new index; -1 for a blank column that is now a category."""
    places = np.repeat(new.offsets[:-1], np.diff(old.offsets))
    for position in new.categories:
        start, stop = old.offsets[position : position + 2]
        codes = code_maps[position]
        count = old.schema.level_counts[position]
        places[start : start + count] += np.arange(count) if codes is None else codes
        if position in old.gap_columns:
            places[stop - 1] = new.offsets[position + 1] - 1
        elif not count:
            places[start] = -1
    return places


def _gap_indicators(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    chosen = matrix[:, columns]
    return np.isnan(chosen if isinstance(chosen, np.ndarray) else chosen.toarray())


def _numeric_gap_columns(matrix: Matrix, encoding: Encoding) -> np.ndarray:
    with np.errstate(all="ignore"):
        has_gaps = np.isnan(np.asarray(matrix.sum(axis=0)).ravel())
    return np.flatnonzero(has_gaps & (encoding.schema.level_counts == 0))


def sum_chunk(design: Design, gapped: np.ndarray, precisely: bool) -> Stream:
    """Return the sums of one chunk, with indicators for the `gapped` coefficients."""
    encoding = design.encoding
    layout, size = design.layout, design.layout.n_columns + 1 + design.n_targets
    if len(gapped):
        assert design.targets is not None
        columns = encoding.offsets.searchsorted(gapped, "right") - 1
        indicators = _gap_indicators(design.matrix, columns)
        design = design.changed(targets=np.hstack([design.targets, indicators]))
        fills = design.typical_values()
        design = design.filled(fills)
    moments = find_moments(design, covariances=not precisely)
    if precisely:
        origin = exact_origin(moments.shift, moments.variances)
        order = _stream_order(layout, len(origin))
        # Precise products come with the ones in front already.
        moved = np.where(order < layout.n_columns, order + 1, order)
        moved[0] = 0
        sums = _mirrored(design.precise_products(origin))[:, moved[:, None], moved]
        sums, origin = np.ascontiguousarray(sums), origin[order]
    else:
        whole = Stream.from_moments(encoding, layout, moments, design.n_rows)
        sums, origin = whole.sums, whole.origin
    if len(gapped):
        # The indicators were summed as targets, about origins of their own.
        extra = np.arange(size, len(origin))
        core.add_column_precisely(sums, 0, extra, origin[size:], np.zeros(len(extra)))
        fills = fills[_stream_order(layout, len(fills))]
        for source, column in enumerate(gapped + 1, size):
            own = slice(column, column + 1)
            core.add_column_precisely(sums, source, np.array([column]), origin[own], fills[own])
    return Stream(encoding, sums, origin[:size], gapped, design.n_rows, precisely)


def make_room(
    stream: Stream | None, design: Design, code_maps: list[np.ndarray | None], impute: bool
) -> tuple[Stream | None, np.ndarray]:
    """Widen a stream for a chunk's new levels and gaps; also return the coefficients with gaps."""
    encoding, gapped = design.encoding, np.empty(0, np.int64)
    if impute:
        gapped = encoding.offsets[_numeric_gap_columns(design.matrix, encoding)]
    if stream is None:
        return None, gapped
    earlier = coefficient_places(stream.encoding, encoding, code_maps)[stream.gapped]
    gapped = np.union1d(gapped, earlier[earlier >= 0])
    return stream.widened(encoding, code_maps, gapped), gapped
