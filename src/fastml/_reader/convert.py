"""Give cells their types, settling what 1,234 and 01/02/2024 mean from the rest of the file."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress, islice
from math import isnan

import numpy as np

from fastml._data.column import Column
from fastml._data.encode import conform
from fastml._data.spelling import read_number
from fastml._data.survey import Survey
from fastml._data.vector import Vector
from fastml._reader.cells import Block, Cells
from fastml._reader.job import RAGGED, SPELLINGS, Fault
from fastml._reader.layout import is_word
from fastml._reader.names import shorten
from fastml._reader.reader import Reader

_MAX_BLOCKS_HELD = 32  # while a stream has yet to show its spelling
_MOST_MARKS = 10  # that advice lists for a column
_PADDED = r"^\s*0[0-9]+\s*$"
_CODE = r"[A-Za-z]+-?[0-9]+|[0-9]+[A-Za-z]"  # such as c168 or 207a


class Converter:
    """Reads the blocks of one file. A column speaks for itself first, then the others for it."""

    def __init__(self, reader: Reader, surveys: dict[int, Survey] | None = None) -> None:
        """Take `surveys`, by position, if the columns' types are to be learned from the file."""
        self._reader, self._job = reader, reader.job
        self.surveys = surveys or {}
        self.last_resorts: dict[int, str] = {}  # the option to advise for a hopeless column
        self._shown: dict[str, dict[int, int]] = {kind: {} for kind in SPELLINGS}
        self._adopted: dict[int, int] = {}
        if surveys and reader.layout.recurs:
            advice = f"if it has no header, add {self._job.say(no_header=True)}"
            raise self._job.error(f"starts with a row whose cells recur as values; {advice}")

    def survey(self, block: Block) -> None:
        """Add a block to the surveys."""
        self._observe(block)
        for position, survey in self.surveys.items():
            cells = block.columns[position]
            survey.kind = survey.kind or cells.stored_kind
            if survey.kind == "category" or (cells.is_text and not cells.plain):
                survey.add_words(cells.words)
            elif not cells.plain:
                survey.is_empty &= cells.array.null_count == len(cells.array)
            elif cells.is_text and survey.is_whole and len(cells.rows_matching(_PADDED)):
                survey.add_words(cells.words)
            else:
                survey.add_numbers(cells.plain[0])

    def convert(
        self, blocks: Iterable[Block], columns: dict[int, Column]
    ) -> Iterator[tuple[Block, dict[int, Vector]]]:
        """Convert blocks in order. After a fault, only look for the others, and then refuse."""
        held: deque[Block] = deque()
        for block in chain(blocks, [None]):
            if block is not None:
                held.append(block)
                if len(held) > 1:
                    self._observe(block)
            while held:
                spellings = {
                    at: self._spelling(held[0], at, c.value_kind) for at, c in columns.items()
                }
                if None in spellings.values() and block and len(held) <= _MAX_BLOCKS_HELD:
                    break
                first = held.popleft()
                rows = {at: self._read(first, at, columns[at], spellings[at]) for at in columns}
                if not self._job.faults.keys() - ({RAGGED} if self._job.skip_ragged else set()):
                    yield first, rows
        self._job.refuse_faults()

    def _observe(self, block: Block) -> None:
        for position, cells in enumerate(block.columns):
            for kind in SPELLINGS:
                if cells.is_text and (kind == "number" if cells.plain else cells.starts_as(kind)):
                    self._own_spelling(cells, position, kind)

    def _own_spelling(self, cells: Cells, position: int, kind: str) -> int | None:
        shown = self._shown[kind]
        if position not in shown and not _is_sure(cells, kind):
            # One of the first cells nearly always settles it.
            numbers = map(read_number, cells.head) if kind == "number" and cells.plain else ()
            if cells.plain and any(n and isnan(n.first + n.second) for n in numbers):
                shown[position] = cells.plain[1] or 0
            elif (spelling := cells.words.shown_spelling(kind)) is not None:
                shown[position] = spelling
        return shown.get(position)

    def _spelling(self, block: Block, position: int, kind: str) -> int | None:
        """Return the reading, 0 or 1, for a column of a block; None if that is still open."""
        cells = block.columns[position]
        if kind not in SPELLINGS or not cells.is_text:
            return 0
        option, choices = SPELLINGS[kind]
        if given := getattr(self._job, option):
            return choices.index(given)
        # A choice is final, so that a later value against it is an error, not a change of mind.
        spelling = self._adopted.get(position, self._own_spelling(cells, position, kind))
        if spelling is not None or _is_sure(cells, kind) or not cells.words.ambiguous(kind).any():
            return spelling or 0
        self._observe(block)
        if others := set(self._shown[kind].values()):
            spelling = others.pop() if len(others) == 1 else None
        elif kind == "datetime" or self._reader.layout.separator in ", ":
            spelling = cells.words.usual_spelling(kind)
        if spelling is not None:
            self._adopted[position] = spelling
        return spelling

    def _read(self, block: Block, position: int, column: Column, spelling: int | None) -> Vector:
        cells, kind, survey = block.columns[position], column.value_kind, self.surveys.get(position)
        if kind == "category" and not (survey and cells.stored_kind == "category"):
            return survey.levels(cells.words) if survey else cells.words.vector
        # Among percentages, each bare number has to be checked.
        is_plain = kind == "number" and cells.plain and column.unit != "%"
        if not cells.is_text and not (cells.plain and column.unit == "%"):
            vector = cells.vector if kind == "category" else conform(cells.vector, column)
        elif is_plain and cells.plain and cells.plain[1] in (None, spelling):
            vector = Vector(cells.plain[0])
        elif kind == "datetime" and cells.iso_dates:
            vector = cells.iso_dates
        else:
            vector, problems = cells.words.convert(kind, column.unit, spelling)
            if problems:
                self._add_faults(block, position, kind, problems, is_open=spelling is None)
        return replace(vector, unit=column.unit)

    def _add_faults(
        self, block: Block, position: int, kind: str, problems: dict[int, str], *, is_open: bool
    ) -> None:
        words, name = block.columns[position].words, self._reader.names[position]
        are_open = words.ambiguous(kind) & is_open
        are_bad = np.isin(range(len(are_open)), list(problems)) & ~are_open
        for marked in filter(np.any, (are_open, are_bad)):
            lines, code = block.lines[marked[words.codes]], words.codes[marked[words.codes]][0]
            first = f"line {lines[0]}, column {name!r}: {shorten(words.values[code])!r} "
            if marked is are_open:
                option, (usual, other) = SPELLINGS[kind]
                first += f"{problems[code]}; {self._job.say(**{option: other})} picks the second"
                self._job.faults.setdefault((position, True), Fault(first, {option: usual}))
                continue
            fault = self._job.faults.setdefault((position, False), Fault(first + problems[code]))
            fault.lines.extend(lines.tolist())
            fault.values.update(islice(compress(words.values, marked), 100 - len(fault.values)))
            fault.cure = self._cure(position, fault.values)
            if position in self.last_resorts:
                fault.last_resort = {self.last_resorts[position]: [name]}
            if 2 * len(fault.lines) > block.lines[-1] + 1 - self._reader.layout.first_line:
                fault.cure = fault.cure or fault.last_resort  # rather than skip most of the rows

    def _cure(self, position: int, values: set[str]) -> dict[str, list[str]] | None:
        is_whole = position in self.last_resorts and self.surveys[position].is_whole
        if is_whole and len(values) > 1 and all(re.fullmatch(_CODE, value) for value in values):
            return {"text": [self._reader.names[position]]}
        # A number or a date must not be called a gap: another column may hold it rightly.
        are_marks = all(is_word(v) and v.isprintable() and len(v) < 60 for v in values)
        return {"missing": list(values)} if are_marks and len(values) <= _MOST_MARKS else None


def _is_sure(cells: Cells, kind: str) -> bool:
    """Tell, without reading each value, that the spelling makes no difference to these cells."""
    return bool(cells.iso_dates if kind == "datetime" else cells.plain and cells.plain[1] is None)
