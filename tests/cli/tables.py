"""The example tables."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
CARS, SALES, NEW, TEST = (EXAMPLES / f"{name}.csv" for name in ("cars", "sales", "new", "test"))
