"""The parameter that penalises some columns more than others."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastml._engine.linear.encoding import Encoding
from fastml._engine.linear.problem import Penalty
from fastml._errors import ParameterError
from fastml._parameters import check_real


def with_factors(penalty: Penalty, given: Any, encoding: Encoding) -> Penalty:
    """Return the penalty with `penalty_factor` applied; a column's levels share its factor."""
    if given is None:
        return penalty
    if isinstance(given, str) and given == "std":
        return penalty._replace(is_standardised=True)
    names = encoding.schema.names
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):  # a Series goes by its labels
        by_name = {str(name): factor for name, factor in given.items()}
        if unknown := by_name.keys() - set(names):
            raise ParameterError(f"penalty_factor names {min(unknown)!r}, which is no column of X")
        given = [by_name.get(name, 1.0) for name in names]
    elif np.ndim(given) != 1 or len(given) != len(names):
        raise ParameterError(
            f'penalty_factor must be "std", a dict by name, or a number for each of the '
            f"{len(names)} columns, not {given!r}"
        )
    factors = np.array([check_real("penalty_factor", factor, 0, math.inf) for factor in given])
    if not factors.any():
        return penalty._replace(l1=0.0, l2=0.0)
    return penalty._replace(factors=factors.repeat(np.diff(encoding.offsets)))
