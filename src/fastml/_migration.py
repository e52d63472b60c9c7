"""Bring a saved or pickled model up to the current format, so that all other code knows only that.

`contents` has the keys that docs/model-files.md lists. Nothing in it has been checked yet: the
caller reports whatever a step raises as a malformed file.
"""

from typing import Any

import numpy as np


def migrate(contents: dict[str, Any], class_name: str) -> dict[str, Any]:
    """Return the contents in the current format; they may be changed in place."""
    if "format" not in contents:
        contents = _from_first_pickle(contents, class_name)
    for last_format, step in _STEPS:
        if contents["format"] <= last_format and "untrained" not in contents:
            step(contents)
    return contents


def _from_first_pickle(pickled: dict[str, Any], class_name: str) -> dict[str, Any]:
    """A pickle had a shape of its own, with the schema as an object."""
    attributes = pickled["attributes"]
    contents = {"format": 1, "class": class_name, "parameters": attributes}
    if pickled["fitted"] is None:
        return contents | {"untrained": True}
    if "notes_" in attributes:
        contents["notes"] = attributes.pop("notes_")
    return contents | {"schema": pickled["fitted"][0].to_state(), "state": pickled["fitted"][1]}


def _draw_units_equally(contents: dict[str, Any]) -> None:
    """Weights did not change how rows were drawn."""
    if "ensemble" in contents["state"]:
        for bagging in contents["state"]["ensemble"]["baggings"]:
            bagging["rates"] = None


def _rename_forest_keys(contents: dict[str, Any]) -> None:
    """A node's payload went by its commonest meaning, and a selection forest had no score's key."""
    state = contents["state"]
    if "ensemble" in state:
        trees = state["ensemble"]["trees"]
        trees["payload"], state["out_of_bag"] = trees.pop("threshold"), state.get("out_of_bag")


def _describe_linear_fits(contents: dict[str, Any]) -> None:
    """A fit recorded nothing of its weights, of separable classes, or of stopping short."""
    state = contents["state"]
    if "is_flat" in state:
        state["is_column"] = False
    if inference := state.get("inference"):
        losses = inference["losses"]
        inference["losses"] = np.vstack([losses, np.zeros_like(losses[:1])])
        inference["is_centred"] = bool(inference["factor"][-1])  # the intercept's pivot
        inference["unbounded"] = np.zeros(state["thetas"].shape, bool)
        inference["weighting"] = int(inference["weight"] != inference["n_rows"])  # none, or counts


def _move_units_into_schema(contents: dict[str, Any]) -> None:
    """The command kept the columns' units in the notes."""
    notes, schema = contents.get("notes", {}), contents["schema"]
    if {"target", "target_kind", "units", "fractions"} <= notes.keys():
        contents["notes"] = notes = dict(notes)
        units = dict.fromkeys(notes.pop("fractions"), "±1") | notes.pop("units")
        notes["target_unit"] = units.get(notes["target"], "")
        for position, name in enumerate(schema["names"] or ()):
            if name in units and not schema["columns"].get(position, {}).get("blank"):
                schema["columns"].setdefault(position, {})["unit"] = units[name]


def _leave_leaves_unmeasured(contents: dict[str, Any]) -> None:
    """Leaves had no row counts or impurities."""
    if "ensemble" in contents["state"]:
        trees = contents["state"]["ensemble"]["trees"]
        trees["sizes"] = np.pad(trees["sizes"], [(0, 0), (0, 2)])
        trees["leaf_rows"] = np.empty(0, np.int32)
        trees["leaf_impurities"] = np.empty(0, np.float32)


# Each step, after the last format that needs it.
_STEPS = [
    (1, _move_units_into_schema),
    (1, _draw_units_equally),
    (1, _rename_forest_keys),
    (1, _describe_linear_fits),
    (2, _leave_leaves_unmeasured),
]
