from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._kernels.explain import *  # noqa: F403
from fastml._kernels.forest import *  # noqa: F403
from fastml._kernels.linear import *  # noqa: F403
from fastml._kernels.quantile import *  # noqa: F403

def number_objects(cells: Sequence[Any]) -> tuple[NDArray[np.intp], list[Any]]: ...
def random_integers(seed: int, count: int) -> NDArray[np.uint64]: ...
