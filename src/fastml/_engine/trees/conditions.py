"""Put the two sides of a split into words."""

from decimal import Decimal

import numpy as np

from fastml._data import Column

_MOST_LEVELS_SHOWN = 12
_LAST_DATE_SECONDS = 1e12  # beyond this, microseconds overflow or mean nothing


def describe_threshold(column: Column, threshold: float) -> tuple[str, str]:
    if column.kind == "boolean" and 0 <= threshold < 1:
        return f"{column.name} is False", f"{column.name} is True"
    if column.levels is not None:  # ordered, so the threshold lies between two positions
        last = column.levels[int(np.clip(threshold, 0, len(column.levels) - 1))]
        return f"{column.name} <= {last}", f"{column.name} > {last}"
    value = column.origin + threshold
    if column.kind == "datetime" and abs(value) < _LAST_DATE_SECONDS:
        moment = np.datetime64(round(value * 1e6), "us")
        text = str(np.datetime_as_string(moment, unit="auto")).replace("T", " ")
    elif column.origin and np.isfinite(threshold):
        text = str(column.origin + Decimal(repr(threshold)))
    else:
        # Enough digits for Unix seconds, but not those that a float32 midpoint only seems to have.
        text = f"{value:.12g}" if abs(value) >= 1e6 else f"{value:.7g}"
    if column.kind == "duration":
        text += " s"
    return f"{column.name} <= {text}", f"{column.name} > {text}"


def describe_levels(column: Column, right_codes: np.ndarray) -> tuple[str, str]:
    """Name the shorter of the two sets."""
    assert column.levels is not None
    goes_right = np.zeros(len(column.levels), bool)
    goes_right[right_codes] = True
    if not goes_right.any():
        gap = "missing" if column.has_other else "unknown"
        return f"{column.name} is present", f"{column.name} is {gap}"
    names_right = 2 * len(right_codes) <= len(goes_right) or goes_right.all()
    levels = column.levels[goes_right == names_right]
    shown = ", ".join(map(str, levels[:_MOST_LEVELS_SHOWN]))
    if len(levels) > _MOST_LEVELS_SHOWN:
        shown += f" and {len(levels) - _MOST_LEVELS_SHOWN} more"
    if len(levels) == 1:
        inside, outside = f"{column.name} is {shown}", f"{column.name} is not {shown}"
    else:
        inside, outside = f"{column.name} in {{{shown}}}", f"{column.name} not in {{{shown}}}"
    return (outside, inside) if names_right else (inside, outside)
