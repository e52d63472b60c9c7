"""Decide from its values what one column means."""

import numpy as np

from fastml._data.categories import distinct_levels, factorise, parse_number, refuse_mixture
from fastml._data.column import Column
from fastml._data.encode import as_numbers
from fastml._data.spelling import read_iso_date
from fastml._data.vector import EXACT_INTEGER_LIMIT, Vector, as_text, blank_vector, kind_of_array
from fastml._data.words import Words
from fastml._dispatch import core


def infer_column(
    vector: Vector, name: str, *, declared: bool, untyped: bool, for_trees: bool = False
) -> tuple[Vector, Column]:
    """Return a column, in a form that is quick to encode, and what it is found to be.

    `declared` makes it a category whatever it holds; for `untyped`, see `Table`.
    """
    if not declared:
        is_text = vector.levels is not None and vector.declared is None
        if is_text and _are_iso_dates(vector.values):
            return vector, Column(name, "datetime")
        if is_text and untyped and all(map(_is_number, vector.values)):
            vector = Words(vector).convert("number", "", 0)[0]
        if vector.is_blank():
            return blank_vector(len(vector)), Column(name, blank=True)
        if vector.levels is None:
            origin = _choose_origin(vector) if for_trees else 0
            return vector, Column(name, kind_of_array(vector.data), origin=origin, unit=vector.unit)
    vector = factorise(vector)
    if not declared:
        advice = "; correct it, or name it in categorical_features"
        refuse_mixture(vector.values, f"column {name!r}", advice)
    if for_trees and vector.ordered and vector.declared is not None:
        return vector, Column(name, "category", distinct_levels(vector.declared), ordered=True)
    # Trees sort other levels, so that a categorical grows the same tree as its text.
    return vector, Column.of_levels(name, vector.values, None if for_trees else vector.declared)


def _are_iso_dates(levels: np.ndarray) -> bool:
    """Tell whether these are texts, of which all but the blank ones are ISO dates."""
    if not all(issubclass(each, str) for each in set(map(type, levels))):
        return False
    texts = filter(None, map(str.strip, levels))
    if not _is_iso_date(next(texts, "")):
        return False
    # The kernel knows the usual forms, and is much quicker.
    coder, room = core.Coder("date-times"), np.empty((len(levels), 1))
    is_unusual = core.write_column(room, [coder], [core.open_cells(levels)], 0)
    return not is_unusual or all(map(_is_iso_date, texts))


def _is_iso_date(text: str) -> bool:
    return text[4:8:3] == "--" and read_iso_date(text) is not None


def _is_number(level: object) -> bool:
    text = as_text(level)
    is_code = text[:1] == "0" and text[1:2].isdecimal()  # a postcode's leading zero
    return not is_code and (not text.strip() or parse_number(text) is not None)


def exceeds_float64(integers: np.ndarray) -> bool:
    """Tell whether any integer is so large that float64 may round it."""
    return integers.dtype.itemsize == 8 and bool(
        integers.max() > EXACT_INTEGER_LIMIT or integers.min() < -EXACT_INTEGER_LIMIT
    )


def _choose_origin(vector: Vector) -> int:
    """Return the origin that keeps the most values distinct in float64; 0 if none is needed."""
    dtype = vector.data.dtype
    if dtype.kind in "iu" and exceeds_float64(vector.data):
        values = vector.data[~vector.gaps()]
        if not exceeds_float64(values):  # the large ones were masked
            return 0
        if int(values.max()) - int(values.min()) <= EXACT_INTEGER_LIMIT:
            return int(values.min())
        values = whole = np.unique(values)
    elif dtype.kind in "Mm" and np.datetime_data(dtype)[0] == "ns":
        values = vector.data[~vector.gaps()]
        if not (values.view(np.int64) % 1000).any():  # float64 seconds resolve microseconds
            return 0
        values = np.unique(values)
        whole = values.view(np.int64) // 10**9
    else:
        return 0

    def count_merged(origin: int) -> int:
        shifted = as_numbers(Vector(values), origin)
        return int(np.count_nonzero(shifted[1:] == shifted[:-1]))

    low, high = int(whole[0]), int(whole[-1])
    return min((0, low, (low + high) // 2, int(whole[len(whole) // 2])), key=count_merged)
