import numpy as np
from numpy.typing import NDArray

from fastml._kernels.explain import *  # noqa: F403
from fastml._kernels.forest import *  # noqa: F403
from fastml._kernels.linear import *  # noqa: F403
from fastml._kernels.quantile import *  # noqa: F403
from fastml._kernels.table import *  # noqa: F403

def random_integers(seed: int, count: int) -> NDArray[np.uint64]: ...
