import math

import numpy as np
import pytest

from fastml._errors import ParameterError
from fastml._parameters import check_choice, check_flag, check_integer, check_real, seed_from


def test_clean_values_are_plain_python():
    values = [
        check_integer("n", np.int8(3), 3, 3),
        check_real("x", np.float32(0.5), 0),
        check_real("x", 1, 0, 1, exclusive=True),
        check_real("x", math.inf, 0, math.inf),
        check_choice("c", np.str_("a"), (None, "a")),
        check_choice("c", None, ("a", None)),
        check_flag("f", np.True_),
    ]
    assert list(map(repr, values)) == ["3", "0.5", "1.0", "inf", "'a'", "None", "True"]


@pytest.mark.parametrize("value", [0, 11, 2.0, True, "3", None, [1], np.array([1, 2])])
def test_bad_integer(value):
    with pytest.raises(ParameterError, match="depth must be an integer from 1 to 10"):
        check_integer("depth", value, 1, 10)


@pytest.mark.parametrize("value", [0, -1.0, math.nan, math.inf, 10**400, True, "1", None, 1j])
def test_bad_real(value):
    with pytest.raises(ParameterError, match="rate must be a finite number above 0"):
        check_real("rate", value, 0, exclusive=True)


@pytest.mark.parametrize("value", ["c", "False", 2, None, ["a"], np.array(["a", "b"])])
def test_bad_choice_or_flag(value):
    with pytest.raises(ParameterError, match="solver must be one of 'a', 'b'"):
        check_choice("solver", value, ("a", "b"))
    with pytest.raises(ParameterError, match="bootstrap must be True or False"):
        check_flag("bootstrap", value)


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_repeatable_seeds_and_moves_on(make):
    generator = make(0)
    assert seed_from(generator) == seed_from(make(0)) != seed_from(generator)


def test_seeds():
    assert seed_from(np.uint64(2**64 - 1)) == 2**64 - 1
    assert seed_from(None) != seed_from(None)
    for value in (-1, 2**64, 0.5, "0", True):
        with pytest.raises(ParameterError, match="random_state"):
            seed_from(value)
