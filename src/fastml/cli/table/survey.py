"""Decide each column's type from all of its cells, in memory that does not grow with the file."""

import re
from collections import Counter

import numpy as np

from fastml.cli.table.cells import Block, Text
from fastml.cli.table.fields import Field
from fastml.cli.table.spelling import Spelling
from fastml.cli.table.values import MISSING_TEXT, READERS, TRUTHS, is_currency

_ID_HEADER = re.compile(
    r"(?i:|#|n[or°]\.?|unnamed: ?\d+|index|idx|row[ _.]?(names?|num(ber)?|no)?|(.*[ _.-]|row)?id)"
    r"|.*[a-z]I[dD]"
)
_KINDS = ("number", "datetime", "duration")
MANY_WORDS = 10_000
_FEW = 20  # distinct values remembered, to recognise yes/no columns and two-valued targets
_MAX_HASHES = 1 << 21  # past this many rows, a repeat is looked for only within each block


class ColumnSurvey:
    """What the blocks seen so far hold in one column."""

    def __init__(self, column: int, spelling: Spelling) -> None:
        self._column, self._spelling = column, spelling
        self.n_rows = 0
        # Cells and distinct values (block by block): in all, and shaped like each type.
        self._filled = np.zeros(2, np.int64)
        self._shaped = {kind: np.zeros(2, np.int64) for kind in _KINDS[1:]}
        self._units: dict[str, np.ndarray] = {}
        self._few_words: dict[str, None] = {}
        self._few_numbers: set[float] = set()
        self.words: set[str] = set()  # the distinct ones, until there are more than MANY_WORDS
        self._has_pair, self._all_codes = False, True
        self._padded = self._has_fractions = False
        self._low, self._high = np.inf, -np.inf
        self._hashes: list[np.ndarray] | None = []

    def add(self, block: Block) -> None:
        self.n_rows += block.n_rows
        if self._column in block.plain:
            self._spelling.observe(block, self._column, "number")
            numbers = block.plain[self._column].numbers
            known = numbers[~np.isnan(numbers)]
            distinct = np.unique(known)
            self._filled += [len(known), len(distinct)]
            self._count_unit("", len(known), len(distinct))
            self._add_numbers(distinct)
            if not self._has_fractions and (np.abs(distinct) < 2**63).all():
                self._add_hashes(distinct.astype(np.int64), block.n_rows)
            else:
                self._hashes = None
        else:
            self._add_text(block, block.text(self._column))

    def _add_text(self, block: Block, text: Text) -> None:
        self._filled += _tally(text, ~text.missing)
        words = [value for value, gap in zip(text.values, text.missing, strict=True) if not gap]
        if len(self.words) <= MANY_WORDS:
            self.words.update(words[: MANY_WORDS + 1])
        if len(self._few_words) <= _FEW:
            self._few_words.update(dict.fromkeys(words[: _FEW + 1]))
        self._has_pair = self._has_pair or any(len(word) == 2 and word.isupper() for word in words)
        self._all_codes = self._all_codes and all(map(re.compile("[A-Z]{2,5}").fullmatch, words))
        if self._hashes is not None:
            self._add_hashes(np.array(list(map(_hash, set(words))), np.int64), block.n_rows)

        # The types' spellings do not overlap, so one that fits every cell rules out the others.
        for kind in sorted(_KINDS, key=lambda kind: not any(map(READERS[kind], words[:1]))):
            readings = text.read(kind)
            if readings.shaped.any():
                self._spelling.observe(block, self._column, kind)
                if kind == "number":
                    self._add_written_numbers(text, words)
                else:
                    self._shaped[kind] += _tally(text, readings.shaped)
            if (readings.shaped | text.missing).all():
                break

    def _add_written_numbers(self, text: Text, words: list[str]) -> None:
        numbers = text.read("number")
        units = Counter(numbers.units[numbers.shaped])
        for unit, _ in units.most_common(_FEW):
            self._count_unit(unit, *_tally(text, numbers.shaped & (numbers.units == unit)))
        choice = self._spelling.own(self._column, "number") or 0
        self._add_numbers(np.unique(numbers.values[choice][numbers.shaped]))
        self._padded = self._padded or any(map(re.compile("0[0-9]+").fullmatch, words))

    def _count_unit(self, unit: str, cells: int, distinct: int) -> None:
        if cells and (unit in self._units or len(self._units) < 10 * _FEW):
            self._units.setdefault(unit, np.zeros(2, np.int64))[:] += [cells, distinct]

    def _add_numbers(self, distinct: np.ndarray) -> None:
        distinct = distinct[~np.isnan(distinct)]
        if len(distinct):
            self._low = min(self._low, float(distinct[0]))
            self._high = max(self._high, float(distinct[-1]))
            self._has_fractions |= bool((distinct != np.floor(distinct)).any())
            if len(self._few_numbers) <= _FEW:
                self._few_numbers.update(distinct[: _FEW + 1].tolist())

    def _add_hashes(self, distinct: np.ndarray, n_rows: int) -> None:
        if len(distinct) < n_rows:
            self._hashes = None
        elif self._hashes is not None and self.n_rows - n_rows < _MAX_HASHES:
            self._hashes.append(distinct)

    def field(self, name: str, forced: str | None = None) -> Field:
        """Return the column's type. `forced` is "category" or "number", from an option."""
        kind = forced or self._kind()
        if kind == "number":
            fraction = -1 <= self._low <= self._high <= 1
            return Field(name, kind, self._unit(), fraction=bool(fraction))
        if kind != "category" or forced:
            return Field(name, kind)
        # Among codes such as US and DE, or EMEA and APAC, NA is one more code.
        is_code = self._has_pair or self._all_codes or "country" in name.lower()
        return Field(name, kind, marks=MISSING_TEXT - {"NA"} if is_code else MISSING_TEXT)

    def _kind(self) -> str:
        """Choose the type that most cells have, so that the others are reported as mistakes."""
        cells, distinct = self._filled

        def prevails(tally: np.ndarray) -> bool:
            return bool(2 * tally[0] >= cells or (2 * tally[1] > distinct and tally[1] > 2))

        if not cells:
            return "number"
        truths = {word.lower() for word in self._few_words}
        initials = {word for word in truths if len(word) == 1 and word.isalpha()}
        # F alone is likelier to be "female", and NO "Norway".
        if truths and truths - {"0", "1"} <= TRUTHS.keys() and self._few_numbers <= {0, 1}:
            spelled = {TRUTHS[word] for word in truths if word in TRUTHS}
            is_pair = initials <= {"y", "n"} or initials <= {"t", "f"}  # not letter codes
            if is_pair and (len(spelled) == 2 or truths & {"true", "false", "yes"}):
                return "boolean"
        for kind, shaped in self._shaped.items():
            if prevails(shaped):
                return kind
        if self._padded and not self._has_fractions:
            return "category"
        none = np.zeros(2, np.int64)
        bare = [unit for unit in self._units if unit in ("", "%") or is_currency(unit)]
        if prevails(sum((self._units[unit] for unit in bare), none)):
            return "number"
        # 4WD and 2WD beside FWD, or seats like 12A, are words; 12 km on every row is a number.
        measured = max(self._units.values(), key=lambda tally: tally[0], default=none)
        all_spaced = all(" " in word for word in self._few_words) and cells == sum(
            tally[0] for tally in self._units.values()
        )
        if measured[0] == cells or (prevails(measured) and (all_spaced or measured[1] > _FEW // 2)):
            return "number"
        return "category"

    def _unit(self) -> str:
        cells = {unit: tally[0] for unit, tally in self._units.items()}
        if "" in cells and not any(map(is_currency, cells)) and 2 * cells[""] >= self._filled[0]:
            return ""
        return max(filter(None, cells), key=cells.__getitem__, default="")

    def as_labels(self, field: Field) -> Field:
        """Return a yes/no target as categories, so that predictions are spelled as in the file."""
        spellings = {TRUTHS.get(word.lower()): word for word in sorted(self._few_words)}
        levels = [spellings.get(0.0, "no"), spellings.get(1.0, "yes")]
        return Field(field.name, "category", levels=sorted(levels))

    @property
    def is_empty(self) -> bool:
        return not self._filled[0]

    def has_two_values(self) -> bool:
        return len(self._few_numbers) == 2

    def reason_to_leave_out(self, field: Field, header: str) -> str | None:
        """Say why the column can tell a model nothing, if so."""
        if self.is_empty:
            return "no values"
        if self._hashes is None or self.n_rows < 2:
            return None
        hashes = np.sort(np.concatenate(self._hashes))
        if (hashes[1:] == hashes[:-1]).any():
            return None
        if field.kind == "category":
            return "text that differs on every row"
        consecutive = field.kind == "number" and self._high - self._low + 1 == self.n_rows
        return "row numbers" if consecutive and _ID_HEADER.fullmatch(header) else None


def _tally(text: Text, marked: np.ndarray) -> list[int]:
    """Count the cells that hold the marked values, and those values."""
    return [text.counts[marked].sum(), marked.sum()]


def _hash(word: str) -> int:
    """A whole number stands for itself, as it does in a block where its column is plain."""
    return int(word) if len(word) < 19 and word.isdecimal() and word[0] != "0" else hash(word)
