"""Choose the build of the kernels that suits this CPU; FASTML_INSTRUCTION_SET overrides."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import numpy as np

_MODULES = {"avx512": "_core_avx512", "avx2": "_core_avx2", "baseline": "_core"}


def available_instruction_sets() -> list[str]:
    """Return the builds that are installed and that this CPU can run, fastest first."""
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    # NumPy 2.4 renamed its feature groups after the x86-64 levels.
    runs = {
        "avx512": bool(features & {"X86_V4", "AVX512_SKX"}),
        "avx2": "X86_V3" in features or {"AVX2", "FMA3"} <= features,
        "baseline": True,
    }
    return [name for name in _MODULES if runs[name] and find_spec(f"fastml.{_MODULES[name]}")]


def _choose() -> str:
    available = available_instruction_sets()
    if not available:
        raise ImportError("fastml's kernels are not compiled; install the package with pip")
    chosen = os.environ.get("FASTML_INSTRUCTION_SET") or available[0]
    if chosen not in available:
        raise ImportError(f"FASTML_INSTRUCTION_SET is {chosen!r}; this machine runs {available}")
    return chosen


instruction_set = _choose()

if TYPE_CHECKING:
    from fastml import _core as core
else:
    core = import_module(f"fastml.{_MODULES[instruction_set]}")

__all__ = ["available_instruction_sets", "core", "instruction_set"]
