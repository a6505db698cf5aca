"""Text files, workbooks and Parquet files. Importing this module loads polars."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from remflow import _native
from remflow._input.frames import Grid, Series, as_series, grid_of
from remflow._input.header import Roles
from remflow._input.messages import listed, quoted
from remflow._input.options import ReadOptions
from remflow.errors import InputError, MissingFileError, RemflowError

_HEADER_WITHIN = 50
_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it is also a decimal mark
_BLOCK_BYTES, _SLICE_ROWS = 1 << 24, 500_000
# The least memory that reading takes for a byte of text, and for a cell of a Parquet file.
_PER_BYTE, _PER_CELL = 8, 8
_PLAIN_DATE_TIME = r"^(19|20|21)\d\d-\d\d-\d\d[ T]\d\d:\d\d:[0-5]\d(\.\d{1,9})?$"
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def read_file(path: Path, roles: Roles, options: ReadOptions) -> Grid:
    name = path.name.lower()
    with _reading(path):
        path.stat()
    if name.removesuffix(".gz").endswith((".csv", ".tsv", ".txt")):
        options.refuse(["sheet"], f"the text file {path.name}")
        return _read_text(path, roles, options)
    if name.endswith(".xlsx"):
        options.refuse(["encoding", "sep"], f"the workbook {path.name}")
        return _read_workbook(path, roles, options.sheet)
    if name.endswith(".parquet"):
        options.refuse(["encoding", "sep", "sheet"], f"the Parquet file {path.name}")
        with _reading(path, *_POLARS_ERRORS), path.open("rb") as file:
            _check_parquet_size(file, path)
            frame = pl.read_parquet(file)
        return grid_of(frame, path.name, roles)
    raise InputError(
        f"{path.name} has an unknown extension; remflow reads .csv, .tsv and .txt (each also "
        "as .gz), .parquet and .xlsx"
    )


@contextmanager
def _reading(path: Path, *damage: type[BaseException]) -> Iterator[None]:
    failures: tuple[type[BaseException], ...] = (OSError, ValueError, *damage)
    try:
        yield
    except FileNotFoundError:
        raise MissingFileError(f"there is no file {path}") from None
    except RemflowError:
        raise
    except failures as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"{path.name} is damaged or cannot be read: {reason}") from None


def _check_size(path: Path, size: float) -> None:
    _native.check_memory(
        f"reading {path.name}", size, "drop the rows and columns that are not needed"
    )


def _check_parquet_size(file: BinaryIO, path: Path) -> None:
    scan = pl.scan_parquet(file)
    rows = scan.select(pl.len()).collect().item()
    _check_size(path, _PER_CELL * rows * len(scan.collect_schema()))
    file.seek(0)


def _content(path: Path) -> bytes:
    """In blocks, since only unpacking shows how large a compressed file is."""
    _check_size(path, _PER_BYTE * path.stat().st_size)
    blocks = []
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        while block := file.read(_BLOCK_BYTES):
            blocks.append(block)
            _check_size(path, (_PER_BYTE - 1) * _BLOCK_BYTES * (len(blocks) - 1))
    return b"".join(blocks)


def _filled_width(cells: Sequence[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _find_header(rows: Iterable[Sequence[str]], roles: Roles) -> int | None:
    """Return the index of the header; with positions for columns, that of the first filled row."""
    for index, cells in enumerate(islice(rows, _HEADER_WITHIN)):
        if any(cells) and (roles.positions or roles.is_header(cells)):
            return index
    return None


def _header_from(cells: Sequence[str], roles: Roles, source: str) -> list[str]:
    if not roles.positions:
        return list(cells[: _filled_width(cells)])
    if roles.is_header(cells):
        raise InputError(
            f"positions in columns= mean that there is no header, but {source} starts with "
            f"{listed(cells)}; give names instead"
        )
    return roles.numbered(len(cells))


def _too_wide(source: str, row: int, width: int) -> InputError:
    return InputError(
        f"{source}, row {row} has more filled cells than the {width} of the header; name every "
        "column, and quote text that holds the separator"
    )


def _stripped(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().str.strip_chars()
    return cells.select(pl.when(text != "").then(text))


def _filled_rows(cells: pl.DataFrame) -> NDArray[np.bool_]:
    return cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()


def _decoded(path: Path, encoding: str) -> str:
    with _reading(path, EOFError, zlib.error):
        data = _content(path)
    wrong_encoding = InputError(
        f"{path.name} is not {encoding} text; name its encoding, such as "
        'encoding="cp1252" or encoding="utf-16"'
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding=encoding).read()
    except LookupError:
        raise InputError(f"encoding={encoding!r} is not a known text encoding") from None
    except UnicodeError:
        raise wrong_encoding from None
    if "\0" in text:
        raise wrong_encoding
    return text.removeprefix("\ufeff")


def _read_text(path: Path, roles: Roles, options: ReadOptions) -> Grid:
    text = _decoded(path, options.encoding or "utf-8")
    # Twice the search range, since a quoted header may span lines.
    lines = [line + "\n" for line in text.split("\n", 2 * _HEADER_WITHIN)[: 2 * _HEADER_WITHIN]]
    found = []
    for sep in options.sep or _SEPARATORS:
        start = _find_header((_first_row(lines[i:], sep)[0] for i in range(len(lines))), roles)
        if start is not None:
            found.append((start, sep, *_first_row(lines[start:], sep)))
    if not found:
        if not text.strip(_SEPARATORS + ' "\n'):
            raise roles.no_rows(path.name)
        first = quoted(text.lstrip().partition("\n")[0])
        raise roles.no_header(path.name, f"its first row is {first} (is sep= right?)")
    start, sep, cells, height = min(found, key=lambda each: (each[0], -len(each[2])))
    header = _header_from(cells, roles, path.name)
    start += 0 if roles.positions else height
    body = text[sum(map(len, lines[:start])) :]

    frame = _split_regular(body, sep, len(cells))
    if frame is None:
        frame, rows = _split_any(body, sep, len(header), start + 1, path.name)
    else:
        rows = np.arange(len(frame), dtype=np.int64) + start + 1
    frame = _stripped(frame)
    filled = _rows_to_keep(frame, rows, len(header), path.name)
    kept = frame.filter(filled)
    return Grid(
        header,
        rows[filled],
        lambda i: as_series(kept.to_series(i), ""),
        untyped=True,
        plain=lambda i: _plain(kept.to_series(i)),
    )


def _plain(texts: pl.Series) -> "Series | None":
    """The fast path of `Column.numbers` and `Column.times`, for what has only one reading."""
    missing = texts.null_count()
    for dtype in (pl.Int64, pl.Float64):
        numbers = texts.cast(dtype, strict=False)
        if numbers.null_count() == missing < len(texts):
            return pd.Series(numbers.to_numpy()) if numbers.is_finite().all() else None
    if missing < len(texts) and texts.str.contains(_PLAIN_DATE_TIME).all():
        # In slices, between which Ctrl-C is noticed.
        instants = pl.concat(map(_instants, texts.to_frame().iter_slices(_SLICE_ROWS)))
        if instants.null_count() == missing:
            return pd.Series(instants.to_numpy())
    return None


def _instants(texts: pl.DataFrame) -> pl.Series:
    spaced = texts.to_series().str.replace("T", " ", literal=True)
    return spaced.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ns", strict=False, cache=False)


def _rows_to_keep(
    cells: pl.DataFrame, rows: NDArray[np.int64], width: int, source: str
) -> NDArray[np.bool_]:
    """Skip empty rows, and refuse cells to the right of the header."""
    if cells.width > width and (beyond := _filled_rows(cells[:, width:])).any():
        raise _too_wide(source, rows[beyond][0], width)
    return _filled_rows(cells)


def _first_row(lines: list[str], sep: str) -> tuple[list[str], int]:
    """Return the cells of the first row and the number of lines that it spans."""
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader)], reader.line_num
    except csv.Error:
        return [], 1


def _text_schema(width: int) -> dict[str, Any]:
    return dict.fromkeys(map(str, range(width)), pl.String)


def _split_any(
    body: str, sep: str, width: int, first_row: int, source: str
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    """Split text into cells, and note the line on which each row starts."""
    reader = csv.reader(io.StringIO(body), delimiter=sep, skipinitialspace=True, strict=True)
    records, rows = [], [first_row]
    try:
        for cells in reader:
            if "".join(cells[width:]).strip():
                raise _too_wide(source, rows[-1], width)
            records.append((*cells[:width], *[""] * (width - len(cells))))
            rows.append(first_row + reader.line_num)
    except csv.Error as error:
        raise InputError(
            f"{source}, row {rows[-1]} has an unclosed or misplaced quote ({error})"
        ) from None
    frame = pl.DataFrame(records, schema=_text_schema(width), orient="row")
    return frame, np.array(rows[:-1], dtype=np.int64)


def _split_regular(body: str, sep: str, width: int) -> pl.DataFrame | None:
    """The fast path of `_split_any`, for one row per line with at most `width` cells."""
    # polars forgives misplaced quotes and does not merge spaces that separate cells.
    inside = f"[^{re.escape(sep)}\\n]"
    whole_cells_quoted = rf'(?:[^"]*+(?<!{inside})(?:"[^"\n]*+")++(?!{inside}))*+[^"]*+'
    if not sep.isascii() or ('"' in body and not re.fullmatch(whole_cells_quoted, body)):
        return None
    if sep == " " and ("  " in body or "\n " in body or body.startswith(" ")):
        return None
    schema = _text_schema(width)
    try:
        return pl.read_csv(f"{sep.join(schema)}\n{body}".encode(), separator=sep, schema=schema)
    except _POLARS_ERRORS:
        return None


def _read_workbook(path: Path, roles: Roles, chosen: str | int | None) -> Grid:
    import fastexcel

    with _reading(path, fastexcel.FastExcelError, zipfile.BadZipFile):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(part.file_size for part in archive.infolist()))
        book = fastexcel.read_excel(path.read_bytes())

    def load(sheet: str, dtype: Any, n_rows: int | None = None) -> pl.DataFrame:
        with _reading(path, fastexcel.FastExcelError):
            return book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=n_rows, dtypes=dtype
            ).to_polars()

    sheets = [name for i, name in enumerate(book.sheet_names) if chosen in (None, name, i)]
    if not sheets:
        raise InputError(f"{path.name} has no sheet={chosen!r}, only {listed(book.sheet_names)}")
    tops = {
        sheet: [
            [(cell or "").strip() for cell in row]
            for row in load(sheet, "string", _HEADER_WITHIN).rows()
        ]
        for sheet in sheets
    }
    starts = {s: at for s, top in tops.items() if (at := _find_header(top, roles)) is not None}
    if len(starts) > 1:
        raise InputError(
            f"{path.name} has several sheets with a table ({listed(list(starts))}); choose one "
            "with sheet="
        )
    if not starts:
        first = next((row for top in tops.values() for row in top if any(row)), None)
        if first is None:
            raise roles.no_rows(path.name)
        raise roles.no_header(path.name, f"its first row is {listed(first)}")
    [(sheet, start)] = starts.items()
    header = _header_from(tops[sheet][start], roles, path.name)
    start += 0 if roles.positions else 1
    texts = _stripped(load(sheet, "string")[start:])
    rows = np.arange(len(texts), dtype=np.int64) + start + 1
    filled = _rows_to_keep(texts, rows, len(header), path.name)
    # fastexcel gives a column one type. As text it rounds numbers, as floats it also reads
    # "007", and as booleans it leaves out text: the three together recover each cell.
    views = [texts, load(sheet, "float")[start:], load(sheet, "boolean")[start:]]
    views = [view.filter(filled) for view in views]
    return Grid(header, rows[filled], lambda i: _cells(*(view.to_series(i) for view in views)))


def _cells(texts: pl.Series, floats: pl.Series, booleans: pl.Series) -> Series:
    is_number = texts.cast(pl.Float64, strict=False).is_not_null() & booleans.is_not_null()
    # A clock time is stored as a moment of day zero, in the 1900 or the 1904 system.
    texts = texts.str.replace(r"^(1899-12-31|1904-01-01) ", "")
    cells = np.where(is_number.to_numpy(), floats.to_numpy(), texts.to_numpy())
    return pd.Series(cells, dtype=object)
