"""Choose the build of the kernels that suits this CPU; FASTML_INSTRUCTION_SET overrides."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fastml._instruction_sets import INSTRUCTION_SETS, InstructionSet


def available_instruction_sets() -> list[str]:
    """Return the builds that are installed and that this CPU can run, fastest first."""
    if not find_spec("fastml._cpu"):
        return []
    return [
        name
        for name, build in INSTRUCTION_SETS.items()
        if find_spec(f"fastml.{build.module}") and _can_run(build)
    ]


def _can_run(build: InstructionSet) -> bool:
    from fastml._cpu import cpuid, saved_registers

    return saved_registers() & build.saved_registers == build.saved_registers and all(
        cpuid(leaf)[register] >> bit & 1 for leaf, register, bit in build.features.values()
    )


def _choose() -> str:
    available = available_instruction_sets()
    if not available:
        raise ImportError("fastml's kernels are not compiled for this CPU; install it with pip")
    chosen = os.environ.get("FASTML_INSTRUCTION_SET") or available[0]
    if chosen not in available:
        raise ImportError(f"FASTML_INSTRUCTION_SET is {chosen!r}; this machine runs {available}")
    return chosen


instruction_set = _choose()

if TYPE_CHECKING:
    from fastml import _core as core
else:
    core = import_module(f"fastml.{INSTRUCTION_SETS[instruction_set].module}")

__all__ = ["available_instruction_sets", "core", "instruction_set"]
