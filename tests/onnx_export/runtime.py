"""Run an exported model in onnxruntime, feeding it as the manual says."""

import numpy as np
import pandas as pd
import pytest

import fastml

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

TYPES = {"double": np.float64, "float": np.float32, "int64": np.int64, "uint64": np.uint64}


def open_session(model, **options):
    exported = fastml.to_onnx(model, **options)
    onnx.checker.check_model(exported, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 3  # so that trees are added in another order
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(exported.SerializeToString(), settings)


def as_input(column, kind):
    if kind == "string":
        return column.astype(object).fillna("").to_numpy()
    if column.dtype.kind in "Mm":
        if kind == "int64":
            return column.dt.as_unit("ns").to_numpy().view(np.int64)
        elapsed = column - pd.Timestamp(0) if column.dtype.kind == "M" else column
        return elapsed.dt.total_seconds().to_numpy()
    dtype = TYPES[kind]
    return column.to_numpy(dtype, na_value=np.iinfo(dtype).min if "int" in kind else np.nan)


def run(model, X, **options):
    session = open_session(model, **options)
    inputs = session.get_inputs()
    if len(inputs[0].shape) == 2:
        return session.run(None, {"X": X})
    columns = zip(inputs, pd.DataFrame(X).items(), strict=True)
    return session.run(None, {i.name: as_input(c, i.type[7:-1]) for i, (_, c) in columns})


def assert_agrees(model, X, **options):
    results, expected = run(model, X, **options), model.predict(X)
    if not hasattr(model, "classes_"):
        assert results[0].shape == expected.shape
        np.testing.assert_allclose(results[0], expected, rtol=1e-12, atol=1e-12)
        return
    shares = model.predict_proba(X)
    shares = shares if isinstance(shares, list) else [shares]
    labels = expected.reshape(len(expected), -1).T
    assert len(results) == 2 * len(shares)
    for output, (label, share) in enumerate(zip(labels, shares, strict=True)):
        assert results[2 * output].tolist() == label.tolist()
        np.testing.assert_allclose(results[2 * output + 1], share, rtol=1e-11, atol=1e-15)
