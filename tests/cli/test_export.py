import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.cli.tables import CARS


@pytest.mark.parametrize("kind", ["linear", "forest --trees 5"])
def test_the_exported_model_predicts_the_same(fastml, kind):
    fastml(f"train {kind} {CARS} -o m")
    assert fastml("export m -o m.onnx --json").json["inputs"] == {"km": "double"}
    session = onnxruntime.InferenceSession("m.onnx")
    shape = [1] * len(session.get_inputs()[0].shape)
    (predicted,) = session.run(None, {"km": np.full(shape, 1e5)})
    assert predicted.item() == pytest.approx(fastml("predict m km=1e5 --json").json["prediction"])


def test_refusals_write_nothing(fastml, monkeypatch):
    fastml(f"train quantile {CARS} --trees 5 -o m")
    assert "quantile" in fastml("export m -o m.onnx", 2).err.lower()
    assert "already used" in fastml("export m -o m", 2).err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in fastml("export m -o m.onnx", 1).err
    assert [path.name for path in Path().iterdir()] == ["m"]
