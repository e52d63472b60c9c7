"""A table with an ordered category, of which one level has no rows."""

import numpy as np
import pandas as pd

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]
EVERY_SIZE = pd.DataFrame({"size": SIZES, "noise": 0.0})


def sizes_table():
    """Return X, sorted by size and without XL; and y, which is ten times the size's position."""
    positions = np.repeat([0, 1, 2, 3, 5], 40)
    sizes = pd.Categorical.from_codes(positions, SIZES, ordered=True)
    noise = np.random.default_rng(0).normal(size=len(positions))
    return pd.DataFrame({"size": sizes, "noise": noise}), 10.0 * positions
