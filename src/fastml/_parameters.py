"""Check parameters when training starts; each check returns the clean value."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from fastml._errors import ParameterError

Choice = TypeVar("Choice")


def check_integer(name: str, value: Any, minimum: int, maximum: int | None = None) -> int:
    """Return `value` as an int within the bounds, which are inclusive."""
    is_integer = isinstance(value, (int, np.integer)) and not isinstance(value, bool)
    if is_integer and minimum <= value and (maximum is None or value <= maximum):
        return int(value)
    bounds = f"of at least {minimum}" if maximum is None else f"from {minimum} to {maximum}"
    raise ParameterError(f"{name} must be an integer {bounds}, not {value!r}")


def check_real(
    name: str, value: Any, minimum: float, maximum: float | None = None, *, exclusive: bool = False
) -> float:
    """Return `value` as a float within the bounds; `exclusive` leaves out the minimum itself.

    Infinity passes only when `maximum` is infinite.
    """
    if type(value) is float or (isinstance(value, Real) and not isinstance(value, bool)):
        try:
            number = float(value)
        except OverflowError:
            number = math.nan
        above = number > minimum if exclusive else number >= minimum
        if above and (math.isfinite(number) if maximum is None else number <= maximum):
            return number
    lower = f"above {minimum}" if exclusive else f"of at least {minimum}"
    wanted = f"finite number {lower}" if maximum is None else f"number {lower}, up to {maximum}"
    raise ParameterError(f"{name} must be a {wanted}, not {value!r}")


def check_level(level: Any) -> float:
    """Return a coverage that lies strictly between 0 and 1."""
    if check_real("level", level, 0, 1, exclusive=True) == 1:
        raise ParameterError("level must be below 1, such as 0.95")
    return float(level)


def check_choice(name: str, value: Any, choices: Collection[Choice]) -> Choice:
    """Return the member of `choices` that `value` is."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise ParameterError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool; 0 and 1 count, but no text does, since "False" would be true."""
    if isinstance(value, (int, np.bool_, np.integer)) and value in (0, 1):
        return bool(value)
    raise ParameterError(f"{name} must be True or False, not {value!r}")


def seed_from(random_state: Any) -> int:
    """Return a 64-bit seed: an integer itself, or a draw from the given or the global generator."""
    if isinstance(random_state, (int, np.integer)):
        return check_integer("random_state", random_state, 0, 2**64 - 1)
    if random_state is None:  # as in scikit-learn, np.random.seed makes this repeatable
        return int(np.random.randint(2**64, dtype=np.uint64))
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    raise ParameterError(
        "random_state must be None, an integer, or a NumPy RandomState or Generator, "
        f"not {random_state!r}"
    )
