"""Opens files. Libraries unpack and decode them, and the core finds the table in a text."""

import importlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from remflow import _native
from remflow._io.frames import Grid, grid_of
from remflow._io.messages import listed
from remflow._io.options import OF_FILES, ReadOptions
from remflow.errors import InputError, MissingFileError, RemflowError

_UNPACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_COLUMNAR = {".parquet": "parquet", ".pq": "parquet", ".feather": "ipc", ".arrow": "ipc"}
_NO_TABLE = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e)|/$", re.IGNORECASE)
_BLOCK_BYTES = 1 << 24
_MEMORY_PER_BYTE = 6  # the least that reading takes


def read_file(path: Path, roles: _native.Roles, options: ReadOptions) -> Grid:
    with _reading(path):
        if path.is_dir() or path.suffix.lower() in _COLUMNAR:
            options.refuse(OF_FILES, f"{path.name}, which is no text file or workbook")
            return grid_of(_columnar(path), path.name, roles)
        content, suffix = _unpacked(path)
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            options.refuse(["encoding", "sep", "quote"], f"the workbook {path.name}")
            return _sheet(content, path, roles, options.sheet)
        if suffix == ".dta":
            options.refuse(OF_FILES, f"the Stata file {path.name}")
            return grid_of(pd.read_stata(content), path.name, roles)
        text = _decoded(content, path, options.encoding or "utf-8")
        if suffix in (".jsonl", ".ndjson", ".json"):
            options.refuse(["sep", "quote", "sheet"], f"the JSON file {path.name}")
            lines = text.removeprefix("\ufeff").split("\n")
            if lines[0].startswith("["):
                raise InputError(f"{path.name} is a JSON array; save it with one object on a line")
            return grid_of([json.loads(it.strip() or "{}") for it in lines], path.name, roles)
    options.refuse(["sheet"], f"the text file {path.name}")
    header, rows, columns = roles.read(text, path.name, options.sep, options.quote)
    return Grid(header, rows, columns.__getitem__, is_text=True)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise MissingFileError(f"there is no file {path}") from None
    except (RemflowError, MemoryError):
        raise
    except Exception as error:  # each library has its own kinds for a damaged file
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"{path.name} is damaged or cannot be read: {reason}") from None


def _check_size(path: Path, size: int) -> None:
    advice = "drop the rows and columns that are not needed"
    _native.check_memory(f"reading {path.name}", _MEMORY_PER_BYTE * size, advice)


def _unpacked(path: Path) -> tuple[IO[bytes], str]:
    """The content and its suffix. It comes in blocks, since only unpacking shows its size."""
    _check_size(path, path.stat().st_size)
    name, packing, content = path.name, path.suffix.lower(), io.BytesIO()
    if packing == ".zip":
        archive = zipfile.ZipFile(path)
        if len(names := [it for it in archive.namelist() if not _NO_TABLE.search(it)]) != 1:
            raise InputError(f"{name} must hold one table, but has {listed(names) or 'none'}")
        name, file = names[0], archive.open(names[0])
    else:
        name = path.stem if packing in _UNPACKERS else name
        file = importlib.import_module(_UNPACKERS.get(packing, "io")).open(path, "rb")
    with file:
        while content.write(file.read(_BLOCK_BYTES)):
            _check_size(path, content.tell())
    content.seek(0)
    return content, Path(name).suffix.lower()


def _decoded(content: IO[bytes], path: Path, encoding: str) -> str:
    try:
        with io.TextIOWrapper(content, encoding) as file:
            if "\0" not in (text := file.read()):
                return text
    except LookupError:
        raise InputError(f"encoding={encoding!r} is not a known text encoding") from None
    except UnicodeError:
        pass
    raise InputError(
        f"{path.name} is not {encoding} text; if it is text, name its encoding, such as "
        'encoding="cp1252" or encoding="utf-16"'
    )


def _columnar(path: Path) -> Any:
    import pyarrow as pa
    from pyarrow.dataset import dataset

    how = {"format": _COLUMNAR.get(path.suffix.lower(), "parquet"), "partitioning": "hive"}
    # Part 2 comes before part 10, which matters if the order of the rows is the time.
    files = dataset(path, **how).files
    files.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    parts, batches, size = dataset(files, partition_base_dir=str(path), **how), [], 0
    for batch in parts.to_batches(batch_readahead=1, fragment_readahead=1):
        _check_size(path, (size := size + batch.nbytes) // 2)
        batches.append(batch)
    return pa.Table.from_batches(batches, parts.schema)


def _sheet(content: IO[bytes], path: Path, roles: _native.Roles, chosen: str | int | None) -> Grid:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(content):
        _check_size(path, sum(it.file_size for it in zipfile.ZipFile(content).infolist()) // 4)
    content.seek(0)
    book = CalamineWorkbook.from_filelike(content)
    if not (names := [it for at, it in enumerate(book.sheet_names) if chosen in (None, it, at)]):
        raise InputError(f"{path.name} has no sheet={chosen!r}, only {listed(book.sheet_names)}")
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    tops = {name: top for name, sheet in sheets.items() if (top := sheet.to_python(nrows=50))}
    named = [it for it in tops if any(roles.is_header(list(map(str, row))) for row in tops[it])]
    if len(found := named if roles.numbered(0) is None else list(tops)) > 1:
        raise InputError(f"{path.name} has tables on {listed(found)}; choose one with sheet=")
    sheet = sheets[[*found, *tops, *names][0]]
    cells: list[Any] = [*[()] * (sheet.start or [0])[0], *sheet.to_python()]
    # The core chooses the rows as in a text file, and the cells keep their types.
    lines = ("\t".join(" ".join(str(cell).split()) for cell in row) for row in cells)
    header, rows, _ = roles.read("\n".join(lines), path.name, "\t", None)
    frame = pd.DataFrame([cells[row - 1] for row in rows], dtype=object)
    return Grid(header, rows, lambda at: frame[at].where(frame[at].map(str).str.strip() != ""))
