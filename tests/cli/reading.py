"""Read a table as `fastml train` would, without training."""

from typing import NamedTuple

import pandas as pd

from fastml.cli.arguments import parse_arguments
from fastml.cli.rows import open_table
from fastml.cli.training_data import TrainingData


class Read(NamedTuple):
    X: pd.DataFrame
    y: list
    report: dict

    def column(self, name):
        return [None if pd.isna(value) else value for value in self.X[name]]

    @property
    def types(self):
        return {column["name"]: column["type"] for column in self.report["columns"]}

    @property
    def contents(self):
        return {name: self.column(name) for name in self.X}, self.y, self.report["task"]


def cells(vector):
    values = vector.data if vector.levels is None else [*vector.levels, None]
    values = pd.Series(values) if vector.levels is None else pd.Series(values).take(vector.data)
    return values.reset_index(drop=True).astype(object).mask(vector.gaps())


def read_file(path, *arguments):
    options = parse_arguments(["train", "forest", str(path), *arguments])
    with open_table(options.table, options, rereadable=True) as table:
        data = TrainingData(table, options, options.task)
        X, y, *_ = data.whole()
    return Read(
        pd.DataFrame({name: cells(X[name]) for name in X}), y.tolist(), data.report(imputed=False)
    )


def two_columns(cells, separator=";"):
    """Return a table whose column x has these cells, beside a target that settles nothing."""
    rows = [f"{cell}{separator}{index * 37 % 11 + 20}\n" for index, cell in enumerate(cells)]
    return f"x{separator}y\n" + "".join(rows)
