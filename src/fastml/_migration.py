"""Bring a saved or pickled model up to the current format, so that all other code knows only that.

`contents` has the keys that docs/model-files.md lists. Nothing in it has been checked yet: the
caller reports whatever a step raises as a malformed file.
"""

from typing import Any


def migrate(contents: dict[str, Any], version: int) -> dict[str, Any]:
    """Change contents of this format version in place, and return them."""
    if version == 1:
        for step in _FROM_FORMAT_1:
            step(contents)
    return contents


def _draw_units_equally(contents: dict[str, Any]) -> None:
    """Weights did not change how rows were drawn."""
    if "ensemble" in contents["state"]:
        for bagging in contents["state"]["ensemble"]["baggings"]:
            bagging["rates"] = None


_FROM_FORMAT_1 = [
    _draw_units_equally,
]
