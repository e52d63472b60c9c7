"""The columns that a model was trained on, and the reading of new data against them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fastml._data.categories import factorise, family
from fastml._data.column import Column
from fastml._data.encode import Encoder, Matrix, conform, encode_block, is_matrix
from fastml._data.frames import read_vector
from fastml._data.infer import infer_column
from fastml._data.sparse import canonical, is_sparse
from fastml._data.table import MAX_FEATURES, Table, as_record, check_shape, open_table
from fastml._data.vector import Vector
from fastml._dispatch import core
from fastml._errors import DataError, ModelFileError

# For each column, the new code of each old level; None where the column is not a category.
CodeMaps = list[np.ndarray | None]


class Schema:
    """The features of a model; made by `learn_schema`, and never changed.

    Only columns that are not plain numbers are stored, by position in `special`, so that a matrix
    with a million columns has a small schema. `numbered` marks a frame labelled 0, 1, 2…

    Attributes
    ----------
    n_features : int
    named : bool
        Whether the training data had column names.
    """

    def __init__(
        self,
        n_features: int,
        names: list[str] | None = None,
        special: dict[int, Column] | None = None,
        *,
        numbered: bool = False,
    ) -> None:
        self.n_features = n_features
        self.named = names is not None
        self._names = names
        self._special = special or {}
        self._numbered = numbered
        # Whether an array of numbers is already this schema's matrix.
        self._numeric = all(
            column.kind in ("number", "boolean") and not column.origin
            for column in self._special.values()
        )

    @classmethod
    def from_columns(
        cls, columns: Sequence[Column], *, named: bool, numbered: bool = False
    ) -> "Schema":
        """Return the schema of these columns."""
        special = {
            position: column
            for position, column in enumerate(columns)
            if column.kind != "number" or column.origin or column.blank or column.unit
        }
        names = [column.name for column in columns] if named else None
        return cls(len(columns), names, special, numbered=numbered)

    @property
    def names(self) -> list[str]:
        """The name of each column."""
        return list(self._names) if self._names else default_names(self.n_features)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The description of each column."""
        special = self._special
        return tuple(special.get(at) or Column(name) for at, name in enumerate(self.names))

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.columns)

    @cached_property
    def level_counts(self) -> np.ndarray:
        """Each column's number of codes, as int32; 0 unless it is an unordered category."""
        counts = np.zeros(self.n_features, np.int32)
        for position, column in self._special.items():
            if column.levels is not None and not column.ordered:
                counts[position] = len(column.levels) + column.has_other
        return counts

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Schema):
            return NotImplemented
        same_names = (self.n_features, self._names) == (other.n_features, other._names)
        return same_names and (self._special == other._special or self.columns == other.columns)

    def __hash__(self) -> int:
        return hash(self.n_features)

    def __repr__(self) -> str:
        return f"<Schema of {self.n_features} {'named' if self.named else 'unnamed'} columns>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema.from_state, (self.to_state(),)

    def read(self, X: Any, owner: str, n_jobs: int | None = 1) -> Matrix:
        """Return X as a matrix of this schema's columns; `owner` names the model in errors."""
        if self._numeric and is_matrix(X) and X.shape[1] == self.n_features:
            return X
        if self._names and (record := as_record(X)):
            row = core.write_row(self.encoder.coders, record, self._names)
            if row is not None:
                return row
        if is_sparse(X):
            check_shape(X.shape)
            self._check_width(X.shape[1], owner)
            if not self._numeric:
                raise DataError(
                    f"{owner} was trained on categories, times or very large integers, "
                    "which a sparse X cannot hold"
                )
            return canonical(X)
        table = open_table(X)
        positions = self._locate(table, owner)
        if table.block is not None and self._numeric:
            return encode_block(table.block if positions is None else table.block[:, positions])
        sources = list(map(table.column, positions or range(self.n_features)))
        return self.encoder.encode(sources, table.shape[0], n_jobs)

    def _check_width(self, width: int, owner: str) -> None:
        if width != self.n_features:
            raise DataError(
                f"X has {width} features, but {owner} is expecting {self.n_features} features "
                "as input"
            )

    def _locate(self, table: Table, owner: str) -> list[int] | None:
        """Return where each column is in the table; None if they are all there, in order."""
        given = table.names()
        if given is not None and (self.named or self._numbered):
            wanted = self._names or list(map(str, range(self.n_features)))
            if given == wanted:
                return None
            found = dict(zip(given, range(len(given)), strict=True))
            absent = [name for name in wanted if name not in found]
            if not absent:
                if len(found) < len(given):
                    check_distinct(list(filter(set(wanted).__contains__, given)))
                return [found[name] for name in wanted]
            if self.named and not table.is_numbered():
                raise DataError(
                    f"X lacks {len(absent)} column(s) that {owner} was trained on: "
                    f"{_listed(absent)}. It has {_listed(given)}"
                )
        self._check_width(table.shape[1], owner)
        return None

    def merged(self, other: "Schema") -> tuple["Schema", CodeMaps, CodeMaps]:
        """Return the schema with the levels of both, and the code maps of `self` and `other`.

        A code map has an entry per column: None, or for a category the int32 array that gives the
        new code of each old one. Both schemas must have the same columns in the same order.
        """
        if (self.named, self.names) != (other.named, other.names):
            raise DataError(
                "the parts of the data have different columns: "
                f"{_listed(self.names)} and {_listed(other.names)}"
            )
        wider = self.with_columns(list(map(Column.merged, self.columns, other.columns)))
        return wider, _code_maps(self, wider), _code_maps(other, wider)

    def extended(
        self, X: Any, owner: str, n_jobs: int | None = 1
    ) -> tuple["Schema", CodeMaps, Matrix]:
        """Read X as `read` does, but learn the levels that are new.

        Returns the wider schema (`self` if nothing is new), the code map of `self` as in `merged`,
        and X as a matrix of the wider schema.
        """
        if is_sparse(X) or not any(c.blank or c.levels is not None for c in self._special.values()):
            return self, [None] * self.n_features, self.read(X, owner, n_jobs)
        table = open_table(X)
        sources = list(map(table.column, self._locate(table, owner) or range(self.n_features)))
        columns = list(self.columns)
        for position, column in self._special.items():
            if column.blank or (column.levels is not None and not len(column.levels)):
                vector = read_vector(sources[position], column.what)
                sources[position], columns[position] = infer_column(
                    vector, column.name, declared=not column.blank, untyped=table.untyped
                )
            elif column.levels is not None and not column.ordered:
                vector = read_vector(sources[position], column.what)
                sources[position] = factorise(conform(vector, column))
                columns[position] = _with_new_levels(column, sources[position])
        wider = self.with_columns(columns)
        matrix = wider.encoder.encode(sources, table.shape[0], n_jobs)
        return wider, _code_maps(self, wider), matrix

    def with_other_levels(self) -> "Schema":
        """Return the schema in which unordered categories tell an unseen value from a gap."""
        special = {
            at: replace(column, has_other=True) if self.level_counts[at] else column
            for at, column in self._special.items()
        }
        return Schema(self.n_features, self._names, special, numbered=self._numbered)

    def with_columns(self, columns: list[Column]) -> "Schema":
        """Return the schema with these descriptions of the same columns."""
        if all(new is old for new, old in zip(columns, self.columns, strict=True)):
            return self
        return Schema.from_columns(columns, named=self.named, numbered=self._numbered)

    def to_state(self) -> dict[str, Any]:
        """Return the schema as plain values and arrays."""
        return {
            # An entry for each column keeps a small file from declaring a huge number of them.
            "level_counts": self.level_counts,
            "names": self.names if self.named else None,
            "numbered": self._numbered,
            "columns": {at: column.to_state() for at, column in self._special.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Schema":
        """Rebuild a schema from `to_state`, trusting none of it."""
        try:
            counts, names, numbered = state["level_counts"], state["names"], state["numbered"]
            n_features = len(counts)
            if counts.dtype != np.int32 or counts.ndim != 1 or not 0 < n_features <= MAX_FEATURES:
                raise ModelFileError("the schema's number of features is not valid")
            if type(numbered) is not bool or not (names is None or _are_names(names, n_features)):
                raise ModelFileError("the schema's column names are not valid")
            special = {}
            for at, column in state["columns"].items():
                if type(at) is not int or not 0 <= at < n_features:
                    raise ModelFileError("the schema describes a column that does not exist")
                special[at] = Column.from_state(names[at] if names else f"x{at}", column)
        except (AttributeError, LookupError, TypeError) as error:
            raise ModelFileError(f"the schema is malformed ({error!r})") from error
        schema = cls(n_features, names, special, numbered=numbered)
        if not np.array_equal(schema.level_counts, counts):
            raise ModelFileError("the schema's level counts do not match its levels")
        return schema


def _code_maps(schema: Schema, wider: Schema) -> CodeMaps:
    return list(map(Column.codes_in, schema.columns, wider.columns))


def _with_new_levels(column: Column, vector: Vector) -> Column:
    new, index = vector.values, column.index
    if family(new) != index.family:  # numbers among text levels
        new, declared = new[index.match(new, column.what) < 0].astype(object), None
    else:
        new, declared = new[np.array(index.find(new)) < 0], vector.declared
    return column.merged(Column.of_levels(column.name, new, declared)) if len(new) else column


def _are_names(names: Any, count: int) -> bool:
    is_text = type(names) is list and set(map(type, names)) == {str}
    return is_text and len(names) == len(set(names)) == count


def default_names(count: int) -> list[str]:
    """Return the names of columns that have none."""
    return [f"x{position}" for position in range(count)]


def check_distinct(names: list[str]) -> None:
    """Refuse names that would not identify one column each."""
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"X has duplicate column names: {_listed(repeated)}")


def _listed(names: list[str], limit: int = 10) -> str:
    shown = ", ".join(map(repr, names[:limit]))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"
