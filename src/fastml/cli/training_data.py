"""Read a table for training: first what its columns are, then their values."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

import numpy as np

from fastml._data import Column
from fastml._data.spelling import TRUTHS
from fastml._data.survey import Survey
from fastml._errors import DataError, ParameterError
from fastml._reader.cells import Block
from fastml._reader.convert import Converter
from fastml._reader.names import find_name, listing
from fastml._reader.reader import Reader
from fastml.cli.console import Report
from fastml.cli.identifiers import Repeats
from fastml.cli.model import describe, take
from fastml.cli.rows import Rows, as_rows, find_names, read_target, stack, with_progress
from fastml.cli.survival import check_event, join_outcomes

# A table of up to this many bytes is parsed once and kept; a larger one is read again.
KEPT_SIZE = 1 << 26


class TrainingData:
    """The features and target of a table, as the options and its contents decide them."""

    def __init__(self, table: Reader, options: Namespace, task: str | None) -> None:
        names, where = table.names, table.job.name
        dropped, used, texts, numbers = (
            set(find_names(given, table))
            for given in (
                options.drop,
                [*options.use, *options.absorb],
                options.text,
                options.number,
            )
        )
        if options.offset:
            used.add(find_name(options.offset, names, where))
        target = find_name(options.target, names, where) if options.target else None
        event = find_name(options.event, names, where) if options.event else None
        if event is not None and (event == target or event in dropped):
            raise ParameterError("--event cannot be the target, or be dropped")
        if target in dropped or dropped & used or texts & numbers:
            raise ParameterError(
                "--target, --drop, --use, --text and --number contradict each other"
            )
        forced = dict.fromkeys(texts, "category") | dict.fromkeys(numbers, "number")
        surveys = {at: Survey(forced.get(at)) for at in range(len(names)) if at not in dropped}
        self._table, self._surveys, self._converter = table, surveys, Converter(table, surveys)
        self._repeats = {at: Repeats() for at in surveys}
        self._kept = self._survey()
        # A spreadsheet often exports empty, unnamed columns beside the table.
        present = [at for at in surveys if table.layout.names[at] or not surveys[at].is_empty]
        self.event: dict[int, Column] = {}  # of a survival forest
        if event is not None:
            self.event[event] = check_event(surveys[event].column(names[event]))
            present = [at for at in present if at != event]
        if len(present) < 2:
            raise DataError(
                f"{where} has only the column {listing([names[at] for at in present])!r}, "
                "but training needs a target and a feature; if it has more, pass --separator"
            )
        self._target_at = (
            max(set(present) - table.layout.stored_index or present) if target is None else target
        )
        self.target, self.task = self._choose_task(task)

        self.left_out = {names[at]: "--drop" for at in sorted(dropped)}
        self.features: dict[int, Column] = {}
        for at in filter(self._target_at.__ne__, present):
            column = surveys[at].column(names[at])
            if reason := self._reason_to_leave_out(at, column, is_wanted=at in used):
                self.left_out[column.name] = reason
            else:
                self.features[at] = column
        if not self.features:
            reasons = listing([f"{name} ({reason})" for name, reason in self.left_out.items()])
            raise DataError(f"no column is left to learn from: {reasons}; --use keeps a column")
        chosen = [
            name if at in self.features or at == self._target_at else ""
            for at, name in enumerate(names)
        ]
        for name, count in Counter(filter(None, chosen)).items():
            if count > 1:
                find_name(name, chosen, where)  # says which columns clash
        self._converter.last_resorts = dict.fromkeys(self.features, "drop")
        # Columns after one-hot coding; a very large number is only a lower bound.
        self.width = sum(
            len(surveys[at].words) + 1 if column.kind == "category" else 1
            for at, column in self.features.items()
        )
        self.n_rows = self.n_unlabelled = 0
        self._missing: Counter[str] = Counter()

    @property
    def is_large(self) -> bool:
        return self._kept is None

    def _survey(self) -> list[Block] | None:
        kept: list[Block] = []
        size = 0
        for block in with_progress(self._table, "reading"):
            self._converter.survey(block)
            for at, repeats in self._repeats.items():
                repeats.add(block.columns[at])
            # Arrow spends four bytes on each cell of text, where a file spends one.
            size += sum(c.array.nbytes - 3 * len(c.array) * c.is_text for c in block.columns)
            kept = [*kept, block] if max(size, self._table.size) <= KEPT_SIZE else []
        return kept or None

    def _reason_to_leave_out(self, at: int, column: Column, *, is_wanted: bool) -> str | None:
        """Say why the column can tell a model nothing, if so."""
        survey, layout = self._surveys[at], self._table.layout
        if survey.is_empty or column.kind == "nested":
            return "no values" if survey.is_empty else "lists or records"
        if is_wanted or at in layout.stored_index:
            return None if is_wanted else "the file's index"
        return self._repeats[at].as_identifier(column, survey, layout.names[at])

    def _choose_task(self, task: str | None) -> tuple[Column, str]:
        survey, name = self._surveys[self._target_at], self._table.names[self._target_at]
        target = survey.column(name, may_be_codes=task == "classification")
        is_text = target.kind in ("category", "boolean")
        is_wanted = bool(task) or target.kind != "category"
        reason = self._reason_to_leave_out(self._target_at, target, is_wanted=is_wanted)
        if reason or target.kind == "datetime":
            raise DataError(
                f"the target, {name!r}, has {reason or 'dates'}; choose another with --target"
            )
        has_two_values = target.kind == "number" and len(survey.numbers) == 2
        task = task or ("classification" if is_text or has_two_values else "regression")
        if (task, target.kind) in [("regression", "category"), ("classification", "duration")]:
            survey.kind = "number" if task == "regression" else "category"
            target = survey.column(name)
        return target, task

    def chunks(self, activity: str) -> Iterator[tuple[Rows, np.ndarray]]:
        """Yield the rows that have a target, block by block; this can be done once."""
        columns = {**self.features, **self.event, self._target_at: self.target}
        blocks = _emptying(self._kept) if self._kept else with_progress(self._table, activity)
        for block, vectors in self._converter.convert(blocks, columns):
            X, (y, known) = as_rows(self.features, vectors), read_target(vectors[self._target_at])
            if y.dtype.kind == "f" and (infinite := np.isinf(y) & known).any():
                place = f"line {block.lines[infinite.argmax()]}, column {self.target.name!r}"
                raise self._table.job.error(f"{place}: a target cannot be infinite")
            y = y.astype(np.float64) if self.task == "regression" else y
            for at in self.event:
                y, known = join_outcomes(y, known, vectors[at])
            if not known.all():
                X, y = take(X, known), y[known]
            self.n_rows += len(y)
            self.n_unlabelled += len(known) - len(y)
            self._missing.update({name: int(vector.gaps().sum()) for name, vector in X.items()})
            if len(y):
                yield X, y

    def whole(self) -> tuple[Rows, np.ndarray]:
        X, y = stack(list(self.chunks("reading")))
        words = self._surveys[self._target_at].words
        if y.dtype.kind == "b" and words:  # so that predictions are spelled as in the file
            spellings = {TRUTHS.get(word.lower()): word for word in sorted(words)}
            y = np.array([spellings.get(0, "no"), spellings.get(1, "yes")], object)[y.astype(int)]
        elif self.task == "classification" and y.dtype.kind == "f":
            classes, codes = np.unique(y, return_inverse=True)
            is_whole = (classes == np.floor(classes)).all() and np.abs(classes).max() < 2**53
            y = (classes.astype(np.int64) if is_whole else classes.astype(str))[codes]
        return X, y

    def report(self, *, imputed: bool) -> Report:
        """Say what was understood; call it after the rows have been read."""
        numeric = [column.name for column in self.features.values() if column.kind != "category"]
        return {
            "rows": self.n_rows,
            "rows_without_target": self.n_unlabelled,
            "task": "survival" if self.event else self.task,
            "target": self.target.name,
            "columns": [
                {"name": c.name, "type": describe(c), "missing": self._missing[c.name]}
                for c in self.features.values()
            ],
            "remarks": [
                f"{self._table.names[at]} {remark}"
                for at in [*self.features, self._target_at]
                for remark in self._surveys[at].remarks
            ],
            "cells_imputed": sum(self._missing[name] for name in numeric) if imputed else 0,
            "left_out": self.left_out,
        }


def _emptying(blocks: list[Block]) -> Iterator[Block]:
    """Yield blocks, letting go of each one's memory."""
    while blocks:
        yield blocks.pop(0)
