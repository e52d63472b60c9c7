"""Read a table for training: first what its columns are, then their values."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._data import Column
from fastml._data.categories import factorise
from fastml._data.encode import as_numbers
from fastml._data.spelling import TRUTHS
from fastml._data.survey import Survey
from fastml._data.vector import Vector
from fastml._errors import DataError, ParameterError
from fastml._reader.cells import Block
from fastml._reader.convert import Converter
from fastml._reader.names import find_name, listing
from fastml._reader.reader import Reader
from fastml.cli.console import Report
from fastml.cli.identifiers import Repeats
from fastml.cli.model import describe
from fastml.cli.rows import (
    Examples,
    Rows,
    as_rows,
    find_names,
    join_outcomes,
    read_target,
    read_weights,
    refuse_cells,
    stack,
    with_progress,
)

# A table of up to this many bytes is parsed once and kept; a larger one is read again.
KEPT_SIZE = 1 << 26
# The options that name a column which is no feature unless `--use` says so, and how it is read.
_ROLES = {"event": None, "groups": "category", "weights": "number"}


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
        target, offset, *others = (
            find_name(name, names, where) if (name := getattr(options, option)) else None
            for option in ("target", "offset", *_ROLES)
        )
        roles = {role: at for role, at in zip(_ROLES, others, strict=True) if at is not None}
        for role, at in roles.items():
            if at == target or at in dropped or others.count(at) > 1:
                raise ParameterError(f"--{role} cannot be the target, be dropped, or have two jobs")
        used |= {offset} if offset is not None else set()
        set_aside = {at: role for role, at in roles.items() if role == "event" or at not in used}
        if target in dropped or dropped & used or texts & numbers:
            raise ParameterError(
                "--target, --drop, --use, --text and --number contradict each other"
            )
        forced = {at: _ROLES[role] for at, role in set_aside.items()}
        forced |= dict.fromkeys(texts, "category") | dict.fromkeys(numbers, "number")
        surveys = {at: Survey(forced.get(at)) for at in range(len(names)) if at not in dropped}
        self._table, self._surveys, self._converter = table, surveys, Converter(table, surveys)
        self._marks = options.missing
        self._repeats = {at: Repeats() for at in surveys}
        self.n_rows_surveyed = 0
        self._kept = self._survey()
        # A spreadsheet often exports empty, unnamed columns beside the table.
        present = [at for at in surveys if table.layout.names[at] or not surveys[at].is_empty]
        present = [at for at in present if at not in set_aside]
        self._roles = {role: (at, surveys[at].column(names[at])) for role, at in roles.items()}
        self._check_role("event", ("number", "boolean"), "1 and 0, or yes and no")
        self._check_role("weights", ("number",), "numbers")
        if len(present) < 2:
            raise DataError(
                f"{where} has only the column {listing([names[at] for at in present])!r}, "
                "but training needs a target and a feature; if it has more, pass --separator"
            )
        self._target_at = (
            max(set(present) - table.layout.stored_index - {*others} or present)
            if target is None
            else target
        )
        self.target, self.task = self._choose_task(task)

        self.left_out = {names[at]: "--drop" for at in sorted(dropped)}
        self.left_out |= {
            names[at]: f"--{role}" for at, role in set_aside.items() if role != "event"
        }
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
        if offset is not None and offset not in self.features:
            raise DataError(f"the offset, {names[offset]!r}, is the target or has no values")
        self._offset = "" if offset is None else names[offset]
        self._converter.last_resorts = dict.fromkeys(self.features, "drop")
        # Columns after one-hot coding; a very large number is only a lower bound.
        self.width = sum(
            len(surveys[at].words) + 1 if column.kind == "category" else 1
            for at, column in self.features.items()
        )
        self.n_rows = self.n_unlabelled = self._n_weightless = 0
        self._ranges: dict[str, list[float]] = {}
        self._missing: Counter[str] = Counter()

    @property
    def is_large(self) -> bool:
        return self._kept is None

    def _check_role(self, role: str, kinds: tuple[str, ...], contents: str) -> None:
        if role in self._roles and (column := self._roles[role][1]).kind not in kinds:
            raise DataError(f"the {role}, {column.name!r}, must hold {contents}")

    def _survey(self) -> list[Block] | None:
        kept: list[Block] = []
        size = 0
        for block in with_progress(self._table, "reading"):
            self._converter.survey(block)
            self.n_rows_surveyed += len(block.lines)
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

    def chunks(self, activity: str) -> Iterator[Examples]:
        """Yield the rows that have a target and weight, block by block; this can be done once."""
        columns = {**dict(self._roles.values()), **self.features, self._target_at: self.target}
        blocks = _emptying(self._kept) if self._kept else with_progress(self._table, activity)
        for block, vectors in self._converter.convert(blocks, columns):
            rows = self._read_block(block, vectors)
            if len(rows.y):
                self.n_rows += len(rows.y)
                self._missing.update({name: int(x.gaps().sum()) for name, x in rows.X.items()})
                self._widen_ranges(rows.X)
                yield rows
        if not self.n_rows:
            needs = {"event": " and an event", "weights": " and a weight above 0"}
            others = "".join(needs.get(role, "") for role in self._roles)
            raise self._table.job.error(f"no row has a target{others}")

    def _read_block(self, block: Block, vectors: dict[int, Vector]) -> Examples:
        job, (y, known) = self._table.job, read_target(vectors[self._target_at])
        given = {role: vectors[at] for role, (at, _) in self._roles.items()}
        names = {role: column.name for role, (_, column) in self._roles.items()}
        if y.dtype.kind == "f":
            is_bad = np.isinf(y) & known
            refuse_cells(is_bad, block, job, self.target.name, "a target cannot be infinite")
        y = y.astype(np.float64) if self.task == "regression" else y
        if "event" in given:
            y, known = join_outcomes(y, known, given["event"])
        self.n_unlabelled += int((~known).sum())
        weights, groups = None, given.get("groups")
        if "weights" in given:
            weights = read_weights(given["weights"], known, block, job, names["weights"])
            self._n_weightless += int((known & (weights == 0)).sum())
            known = known & (weights > 0)
        if groups is not None:
            refuse_cells(groups.gaps() & known, block, job, names["groups"], "the group is missing")
        rows = Examples(as_rows(self.features, vectors), y, weights, groups, offset=self._offset)
        return rows if known.all() else rows.take(known)

    def _widen_ranges(self, X: Rows) -> None:
        for column in self.features.values():
            if column.kind in ("number", "datetime", "duration"):
                values = as_numbers(X[column.name])
                if len(values := values[np.isfinite(values)]):
                    low, high = self._ranges.get(column.name, (np.inf, -np.inf))
                    ends = min(low, values.min()), max(high, values.max())
                    self._ranges[column.name] = list(map(float, ends))

    def whole(self) -> Examples:
        rows = stack(list(self.chunks("reading")))
        y, groups = rows.y, None if rows.groups is None else factorise(rows.groups).data
        words = self._surveys[self._target_at].words
        if y.dtype.kind == "b" and words:  # so that predictions are spelled as in the file
            spellings = {TRUTHS.get(word.lower()): word for word in sorted(words)}
            y = np.array([spellings.get(0, "no"), spellings.get(1, "yes")], object)[y.astype(int)]
        elif self.task == "classification" and y.dtype.kind == "f":
            classes, codes = np.unique(y, return_inverse=True)
            is_whole = (classes == np.floor(classes)).all() and np.abs(classes).max() < 2**53
            y = (classes.astype(np.int64) if is_whole else classes.astype(str))[codes]
        return rows._replace(y=y, groups=groups)

    def notes(self) -> dict[str, Any]:
        """Return what a model should keep that its schema does not; call it after reading."""
        target = self.target
        notes = {"target": target.name, "target_kind": target.kind, "target_unit": target.unit}
        if "event" in self._roles:
            event = self._roles["event"][1]
            notes |= {"event": event.name, "event_kind": event.kind}
        more = {"missing": self._marks, "offset": self._offset, "ranges": self._ranges}
        return notes | {key: value for key, value in more.items() if value}

    def report(self, *, imputed: bool) -> Report:
        """Say what was understood; call it after the rows have been read."""
        numeric = [column.name for column in self.features.values() if column.kind != "category"]
        return {
            "rows": self.n_rows,
            "rows_without_target": self.n_unlabelled,
            "rows_without_weight": self._n_weightless,
            "task": "survival" if "event" in self._roles else self.task,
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
