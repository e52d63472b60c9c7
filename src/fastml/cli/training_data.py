"""Read a table for training: first what its columns are, then their values."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

import numpy as np

from fastml._errors import DataError, ParameterError
from fastml.cli.console import Report
from fastml.cli.rows import Rows, as_rows, stack, take
from fastml.cli.table.convert import Categories, Converter, Values
from fastml.cli.table.fields import Field, find_name, find_names, listing
from fastml.cli.table.parsing import FileBlock
from fastml.cli.table.reader import Table
from fastml.cli.table.survey import ColumnSurvey

# A table of up to this much text is parsed once and kept; a larger one is read again.
KEPT_SIZE = 1 << 26
_ADVICE = "; correct it, or use --text, --drop or --skip-lines"


class TrainingData:
    """The features and target of a table, as the options and its contents decide them."""

    def __init__(self, table: Table, options: Namespace, task: str | None) -> None:
        self._table = table
        dropped, used, texts, numbers = (
            set(find_names(names, table.names, table.name))
            for names in (options.drop, options.use, options.text, options.number)
        )
        target = find_name(options.target, table.names, table.name) if options.target else None
        if target in dropped or dropped & used or texts & numbers:
            raise ParameterError(
                "--target, --drop, --use, --text and --number contradict each other"
            )
        surveys = {
            column: ColumnSurvey(column, table.spelling)
            for column in range(len(table.names))
            if column not in dropped
        }
        self._kept = self._survey(surveys)
        forced = dict.fromkeys(texts, "category") | dict.fromkeys(numbers, "number")
        # A spreadsheet often exports empty, unnamed columns beside the table.
        fields = {
            column: survey.field(table.names[column], forced.get(column))
            for column, survey in surveys.items()
            if table.header[column] or not survey.is_empty
        }
        if len(fields) < 2:
            raise DataError(
                f"{table.name} has only the column {listing([f.name for f in fields.values()])!r}, "
                "but training needs a target and a feature; if it has more, pass --separator"
            )
        self._target_column = max(fields) if target is None else target
        self.target = fields.pop(self._target_column, Field(table.names[self._target_column], ""))
        self.task = self._choose_task(surveys[self._target_column], task)

        self.left_out = {table.names[column]: "--drop" for column in sorted(dropped)}
        self.features: dict[int, Field] = {}
        for column, field in fields.items():
            reason = surveys[column].reason_to_leave_out(field, table.header[column])
            if reason and (column not in used or surveys[column].is_empty):
                self.left_out[field.name] = reason
            else:
                self.features[column] = field
        if not self.features:
            reasons = listing([f"{name} ({reason})" for name, reason in self.left_out.items()])
            raise DataError(f"no column is left to learn from: {reasons}; --use keeps a column")
        chosen = {self._target_column, *self.features}
        names = [name if column in chosen else "" for column, name in enumerate(table.names)]
        for name, count in Counter(filter(None, names)).items():
            if count > 1:
                find_name(name, names, table.name)  # says which columns clash
        # Columns after one-hot coding; a very large number is only a lower bound.
        self.width = sum(
            len(surveys[column].words) + 1 if field.kind == "category" else 1
            for column, field in self.features.items()
        )
        self.n_rows = self.n_unlabelled = 0
        self._missing: Counter[str] = Counter()

    @property
    def is_large(self) -> bool:
        return self._kept is None

    def _survey(self, surveys: dict[int, ColumnSurvey]) -> list[FileBlock] | None:
        kept: list[FileBlock] = []
        size = n_rows = 0
        for block in self._table.blocks():
            for survey in surveys.values():
                survey.add(block)
            size, n_rows = size + len(block.records.data), n_rows + block.n_rows
            kept = [*kept, block] if max(size, self._table.size) <= KEPT_SIZE else []
        self._table.require_rows(n_rows)
        return kept or None

    def _choose_task(self, survey: ColumnSurvey, task: str | None) -> str:
        about = f"the target, {self.target.name!r},"
        if survey.is_empty:
            raise DataError(f"{about} has no values; choose another with --target")
        if self.target.kind == "datetime":
            raise DataError(f"{about} holds dates; choose another with --target")
        is_text = self.target.kind in ("category", "boolean")
        if not task and (reason := survey.reason_to_leave_out(self.target, "?")):
            raise DataError(f"{about} is {reason}; choose another with --target")
        task = task or ("classification" if is_text or survey.has_two_values() else "regression")
        if task == "regression" and self.target.kind == "category":
            self.target = survey.field(self.target.name, "number")
        elif task == "classification" and self.target.kind == "boolean":
            self.target = survey.as_labels(self.target)
        elif task == "classification" and self.target.kind == "duration":
            self.target = survey.field(self.target.name, "category")
        return task

    def chunks(self, activity: str) -> Iterator[tuple[Rows, np.ndarray]]:
        """Yield the rows that have a target, block by block; this can be done once."""
        fields = {**self.features, self._target_column: self.target}
        converter = Converter(fields, self._table.spelling, _ADVICE)
        blocks = self._table.blocks(activity) if self._kept is None else _emptying(self._kept)
        for block in blocks:
            values = converter.convert(block)
            y, labelled = self._targets(block, values[self._target_column])
            X = as_rows(self.features, values)
            if not labelled.all():
                X, y = take(X, labelled), y[labelled]
            self.n_rows += len(y)
            self.n_unlabelled += block.n_rows - len(y)
            for column, field in self.features.items():
                cells = values[column]
                gaps = cells.codes < 0 if isinstance(cells, Categories) else np.isnan(cells)
                self._missing[field.name] += int((gaps & labelled).sum())
            if len(y):
                yield X, y

    def _targets(self, block: FileBlock, values: Values) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(values, Categories):
            return np.array([*values.levels, ""], dtype=object)[values.codes], values.codes >= 0
        if (infinite := np.isinf(values)).any():
            place = block.place(int(infinite.argmax()), self.target.name)
            raise DataError(f"{place}: a target cannot be infinite")
        return values, ~np.isnan(values)

    def whole(self) -> tuple[Rows, np.ndarray]:
        X, y = stack(list(self.chunks("reading")))
        if self.task == "classification" and y.dtype.kind == "f":
            classes, codes = np.unique(y, return_inverse=True)
            is_whole = (classes == np.floor(classes)).all() and np.abs(classes).max() < 2**53
            y = (classes.astype(np.int64) if is_whole else classes.astype(str))[codes]
        return X, y

    def report(self, *, imputed: bool) -> Report:
        """Say what was understood; call it after the rows have been read."""
        numeric = [field.name for field in self.features.values() if field.kind != "category"]
        return {
            "rows": self.n_rows,
            "rows_without_target": self.n_unlabelled,
            "task": self.task,
            "target": self.target.name,
            "columns": [
                {"name": field.name, "type": field.describe(), "missing": self._missing[field.name]}
                for field in self.features.values()
            ],
            "cells_imputed": sum(self._missing[name] for name in numeric) if imputed else 0,
            "left_out": self.left_out,
        }


def _emptying(blocks: list[FileBlock]) -> Iterator[FileBlock]:
    """Yield blocks, letting go of each one's memory."""
    while blocks:
        yield blocks.pop(0)
