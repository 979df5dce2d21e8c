"""Raw rows with named columns. A column is a list, a NumPy array or an Arrow array."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Self

from bolt_backends.datatypes import Array

from ..errors import DataError

MAX_COLUMNS = 1 << 17


class Table:
    """Columns by name, as read from a file or taken from a data frame.

    Attributes:
        columns: Each column's cells.
        first_row: How many rows of the file came before these, for messages.
        decimal_comma: Whether a comma in a number is its point.
    """

    def __init__(
        self,
        columns: Mapping[str, Any],
        height: int | None = None,
        first_row: int = 0,
        decimal_comma: bool = False,
    ) -> None:
        self.columns, self.first_row, self.decimal_comma = dict(columns), first_row, decimal_comma
        heights = {len(cells) for cells in self.columns.values()} or {height or 0}
        if len(heights) > 1:
            raise DataError(f"the columns have different lengths: {sorted(heights)}")
        self._height = heights.pop()

    def __len__(self) -> int:
        return self._height

    def __getitem__(self, name: str) -> Any:
        if name not in self.columns:
            raise DataError(self._no_column(str(name)))
        return self.columns[name]

    def _no_column(self, name: str) -> str:
        names = ", ".join(map(repr, list(self.columns)[:100]))
        if len(self.columns) > 100:
            names += ", ..."
        spellings = {key.lower(): key for key in self.columns}
        close = get_close_matches(name.lower(), spellings, 1)
        hint = f"did you mean {spellings[close[0]]!r}? The" if close else "the"
        return f"there is no column {name!r}; {hint} columns are {names}"

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {', '.join(self.columns)}>"

    def __getstate__(self) -> dict[str, Any]:
        """A CSV's columns are slices of one Arrow array, and each would pickle all of it."""
        import pyarrow as pa

        def compact(cells: Any) -> Any:
            return pa.concat_arrays([cells]) if isinstance(cells, pa.Array) else cells

        return vars(self) | {"columns": {k: compact(v) for k, v in self.columns.items()}}

    def only(self, names: Sequence[str]) -> Self:
        columns = {name: self[name] for name in names}
        return type(self)(columns, len(self), self.first_row, self.decimal_comma)

    def with_columns(self, names: Iterable[str]) -> Self:
        """Return a table that has these columns first. One that it lacks is all missing values."""
        import pyarrow as pa

        columns = {name: self.columns.get(name, pa.nulls(len(self))) for name in names}
        return type(self)(columns | self.columns, len(self), self.first_row, self.decimal_comma)

    def take(self, rows: Array) -> Self:
        columns = {name: take(cells, rows) for name, cells in self.columns.items()}
        return type(self)(columns, len(rows), decimal_comma=self.decimal_comma)

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> Self:
        """Put tables end to end. A column that one lacks is empty there."""
        import pyarrow as pa

        parts = [pa.table({k: _in_arrow(v) for k, v in each.columns.items()}) for each in tables]
        try:
            if any(part.schema != parts[0].schema for part in parts):
                parts = _in_shared_types(parts)
            whole = pa.concat_tables(parts, promote_options="permissive")
        except pa.ArrowException as error:
            raise DataError(f"a column changes its type from part to part: {error}") from None
        columns = dict(zip(whole.column_names, whole.columns, strict=True))
        return cls(columns, sum(map(len, tables)), decimal_comma=tables[0].decimal_comma)


def _in_shared_types(parts: list[Any]) -> list[Any]:
    """Return Arrow tables in which a column that is text, or lists, in any is so in all."""
    import pyarrow as pa

    fields = [field for part in parts for field in part.schema]
    lists = {field.name for field in fields if pa.types.is_list(field.type)}
    text = {field.name for field in fields if field.type in (pa.string(), pa.large_string())}

    def shared(name: str, cells: Any) -> Any:
        if name in lists and not pa.types.is_list(cells.type):
            cells = as_arrow(cells)
            return pa.ListArray.from_arrays(range(len(cells) + 1), cells, mask=cells.is_null())
        if name in text and name not in lists:
            return cells.cast(pa.large_string())
        return _as_column(cells)

    return [pa.table({k: shared(k, part[k]) for k in part.column_names}) for part in parts]


def take(cells: Any, rows: Array) -> Any:
    """Return some rows of a table, a column or a list."""
    if is_frame(cells):
        return cells.take(rows) if hasattr(cells, "take") else cells[rows]
    if is_table(cells):
        return as_table(cells).take(rows)
    if not (hasattr(cells, "take") or hasattr(cells, "shape")):
        cells = cells if isinstance(cells, list | tuple) else list(cells)
        return [cells[i] for i in rows.tolist()]
    cells = _as_column(cells) if hasattr(cells, "chunks") else cells
    return cells.take(rows) if hasattr(cells, "take") else cells[rows]


def is_table(X: Any) -> bool:
    """Tell whether X is one, or is a data frame or a dict of columns."""
    return (
        isinstance(X, Table)
        or type(X) is dict
        or (hasattr(X, "columns") and not hasattr(X, "starts"))
    )


def is_frame(X: Any) -> bool:
    """Tell whether X is a pandas, Polars or Arrow data frame, which may also serve as a matrix."""
    return hasattr(X, "columns") and hasattr(X, "__array__") and not hasattr(X, "starts")


def column_names(X: Any) -> list[Any]:
    """Return the keys of a data frame or a dict of columns, which need not be text."""
    return list(X if isinstance(X, Mapping) else getattr(X, "column_names", None) or X.columns)


def is_raw(X: Any) -> bool:
    """Tell whether X is a table, or holds documents, dicts or tokens, and so needs features."""
    if is_table(X):
        return True
    if hasattr(X, "tocsr") or hasattr(X, "starts"):  # a sparse matrix, or `Rows`
        return False
    if not hasattr(X, "__len__") or getattr(X, "ndim", 1) == 0 or not len(X):
        return False
    first = next(iter(X))
    first = first.as_py() if hasattr(first, "as_py") else first
    if isinstance(first, list | tuple):
        first = next((each for row in X for each in row), 0)
    return first is None or isinstance(first, str | bytes | Mapping)


def as_table(X: Any) -> Table:
    """Take a table, a pandas, Polars or Arrow frame, a dict of columns or a list of dicts."""
    if isinstance(X, Table):
        return X
    if isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
        seen = {key: None for row in X for key in row}
        X = {key: [row.get(key) for row in X] for key in seen}
    if not is_table(X):
        raise DataError(f"expected a table with named columns, not {type(X).__name__}")
    keys = column_names(X)
    names = [str(key).strip() for key in keys]
    require_distinct(names)
    given = (X[key] for key in keys)
    columns = (cells if isinstance(cells, list) else _as_column(cells) for cells in given)
    return Table(dict(zip(names, columns, strict=True)))


def require_distinct(names: list[str]) -> None:
    """Check a table's names: there are not too many, and none comes twice."""
    if len(names) > MAX_COLUMNS:
        raise DataError(
            f"there are {len(names):,} columns, and the limit is {MAX_COLUMNS:,}; use a matrix"
        )
    if len(set(names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise DataError(f"two columns are named {twice[:200]!r}; rename one")


def as_arrow(cells: Any) -> Any:
    """Return a column as one Arrow array of plain values. Cells of mixed types become text."""
    import pyarrow as pa

    cells = _in_arrow(cells)
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_string(cells.type) or pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.large_string())
    if isinstance(cells, pa.ChunkedArray):
        return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    return cells


def is_categorical(cells: Any) -> bool:
    """Tell whether a column's maker declared it a category, as `pandas.Categorical` does."""
    import pyarrow as pa

    return bool(pa.types.is_dictionary(getattr(cells, "type", pa.null())))


def _as_column(cells: Any) -> Any:
    """Like `as_arrow`, but numbers that are declared a category stay one."""
    cells = _in_arrow(cells)
    plain = as_arrow(cells)
    if is_categorical(cells) and plain.type != "large_string":
        return plain.dictionary_encode()
    return plain


def _in_arrow(cells: Any) -> Any:
    import pyarrow as pa

    cells = cells.to_arrow() if hasattr(cells, "to_arrow") else cells
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        texts = [None if cell is None or cell != cell else str(cell) for cell in cells]
        return pa.array(texts, pa.large_string())


class ColumnOrder:
    """Matches data frames' columns by name, for a model that takes them as a matrix.

    Attributes:
        names: The columns in the model's order. If not given, those of the first frame.
    """

    def __init__(self, names: list[str] | None = None) -> None:
        self.names = names

    def applied(self, X: Any) -> Any:
        """Return a frame with the model's columns, or anything unnamed as it is."""
        if not is_frame(X) or not _are_text(own := column_names(X)):
            return X
        if self.names is None and len(set(own)) == len(own):
            self.names = own
        if self.names in (None, own):
            return X
        self._require_all(own)
        return X.select(self.names) if hasattr(X, "column_names") else X[self.names]

    def applied_to_row(self, x: Any) -> Any:
        """Likewise for one row: a frame, a pandas Series or a dict with the columns' names."""
        if is_frame(x) or not hasattr(x, "keys") or not _are_text(own := list(x.keys())):
            return self.applied(x)
        self._require_all(own)
        return [x[name] for name in self.names or ()]

    def _require_all(self, own: list[str]) -> None:
        present = Table(dict.fromkeys(own, ()))
        present.only(self.names or ())  # names one that is missing, and the nearest
        wanted = set(self.names or ())
        require_distinct([name for name in own if name in wanted])


def _are_text(names: list[Any]) -> bool:
    return bool(names) and all(isinstance(name, str) for name in names)


def flattened(table: Any) -> Any:
    """Return an Arrow table in which each field of a nested column is a column, as in `a.b`."""
    import pyarrow as pa

    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table
