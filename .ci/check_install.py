"""Use an installed fastml as a new user would, and check what its wheel holds."""

import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path

import numpy as np

import fastml

names = {path.name for path in files("fastml")}
assert {"py.typed", "_core.pyi"} <= names
assert not [name for name in names if name.endswith((".c", ".pyx", ".pxi"))]

X = np.random.default_rng(0).normal(size=(2000, 3))
y = 2 * X[:, 0] + 1
with tempfile.TemporaryDirectory() as folder:
    table, path = Path(folder, "table.csv"), Path(folder, "model.fastml")
    for model in (fastml.RandomForestRegressor(), fastml.LinearRegression(solver="gd")):
        model.train(X[:1000], y[:1000]).save(path)
        assert fastml.load(path).score(X[1000:], y[1000:]) > 0.99

    np.savetxt(table, np.c_[X[:, 0], y], delimiter=",", header="x,y", comments="")
    command = [sys.executable, "-m", "fastml"]
    subprocess.run([*command, "train", "linear", table, "-o", path], check=True)
    assert abs(float(subprocess.check_output([*command, "predict", path, "x=3"])) - 7) < 1e-4
print("The installed wheel trains and predicts.")
