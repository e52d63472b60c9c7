import platform
import re
import sys
from pathlib import Path

import pytest

from fastml import _cpu, _dispatch
from fastml._instruction_sets import INSTRUCTION_SETS
from tests.forest.test_process import run_script

FEATURES = INSTRUCTION_SETS["avx512"].features


def runnable():
    return [name for name, build in INSTRUCTION_SETS.items() if _dispatch._can_run(build)]


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads /proc")
def test_features_are_those_that_linux_reports():
    flags = re.search(r"^flags.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0].split()
    renamed = {"sse3": "pni", "bmi": "bmi1", "lzcnt": "abm"}
    for name, (leaf, register, bit) in FEATURES.items():
        is_reported = renamed.get(name, name.replace(".", "_")) in flags
        assert _cpu.cpuid(leaf)[register] >> bit & 1 == is_reported, name


@pytest.mark.parametrize("lacking", FEATURES)
def test_a_build_needs_every_feature_that_it_was_compiled_with(monkeypatch, lacking):
    def cpuid(leaf):
        return [
            ~(1 << FEATURES[lacking].bit) if FEATURES[lacking][:2] == (leaf, register) else -1
            for register in range(4)
        ]

    monkeypatch.setattr(_cpu, "cpuid", cpuid)
    monkeypatch.setattr(_cpu, "saved_registers", lambda: 0xFF)
    assert runnable() == ["avx2"] * lacking.startswith("avx512") + ["baseline"]


@pytest.mark.parametrize(("saved", "best"), [(0xE7, "avx512"), (0x07, "avx2"), (0x03, "baseline")])
def test_the_system_must_save_the_registers(monkeypatch, saved, best):
    monkeypatch.setattr(_cpu, "cpuid", lambda leaf: [-1] * 4)
    monkeypatch.setattr(_cpu, "saved_registers", lambda: saved)
    assert runnable()[0] == best


def test_numpys_choice_of_features_changes_nothing():
    script = "from fastml._dispatch import instruction_set; print(instruction_set)"
    disabled = "AVX2 FMA3 AVX512F AVX512_SKX X86_V3 X86_V4"
    assert run_script(script, NPY_DISABLE_CPU_FEATURES=disabled) == f"{_dispatch.instruction_set}\n"
