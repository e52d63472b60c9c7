"""The auto forest's engine: `boost(data, sampler, threads)` returns a `StagedForest`.

`calendar` adds the parts of dates. `boosting` then sums an `additive` start and some `stage`s, each
a `part` that lowers the `objective`, into a `staged` forest. docs/auto-forest.md has the method.
"""

from fastml._engine.auto.boosting import boost
from fastml._engine.auto.staged import StagedForest

__all__ = ["StagedForest", "boost"]
