"""The kernel that numbers a column's objects, against a dictionary."""

import numpy as np
import pytest

from fastml._dispatch import core


@pytest.mark.parametrize("n_values", [1, 7, 5000])
@pytest.mark.parametrize("is_shared", [False, True])
def test_objects_are_numbered_as_they_first_appear(n_values, is_shared):
    words = [f"word {number}" for number in range(n_values)]
    draws = np.random.default_rng(0).integers(n_values, size=20_000)
    cells = [words[draw] if is_shared else f"word {draw}" for draw in draws]
    codes, distinct = core.number_objects(np.array(cells, object))
    assert distinct == list(dict.fromkeys(cells))
    assert [distinct[code] for code in codes] == cells


def test_objects_that_are_made_and_freed_in_turn_stay_distinct():
    codes, _ = core.number_objects(f"word {number}" for number in range(100))
    assert codes.tolist() == list(range(100))
