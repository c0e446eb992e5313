"""Find files, refuse those that are too large or damaged, and turn bytes into text."""

import glob
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import psutil
from bs4.dammit import UnicodeDammit
from pandas.io.common import get_handle, infer_compression

from neurorl._checks import listing, natural_order

Files = str | Path | Iterable[str | Path]
MAX_ROWS, MAX_BYTES = 250_000_000, 20_000_000_000
BYTES_PER_CELL = 16  # a number and one working copy
NO_CELLS = "The file is empty. It needs a header, and rows below it."
_OPENING = 2**23  # bytes
_IN_PARTS = "Split it by subject or session, or save it without the columns that you do not need."
_THROUGH_NWB = "Convert it to NWB with neuroconv, as docs/recordings.md shows."
_NOT_READ = {
    ".doric": f"This is Doric's own format. Export it as CSV. Or: {_THROUGH_NWB}",
    ".tsq": f"This is a TDT block. {_THROUGH_NWB}",
    ".tev": f"This is a TDT block. {_THROUGH_NWB}",
    "spike_times.npy": f"This is the output of phy or Kilosort. {_THROUGH_NWB}",
    ".xls": "This is Excel's old format. Save it as xlsx or CSV.",
}


def as_list(files: Files) -> list[str | Path]:
    return [files] if isinstance(files, str | Path) else list(files)


def find_files(files: Files, endings: Collection[str], depth: str = "*") -> list[Path]:
    """The paths that names and patterns stand for. A folder gives its files of these endings."""
    paths: list[Path] = []
    for name in as_list(files):
        given = Path(str(name)).expanduser()
        matches = [] if given.exists() else sorted(glob.glob(str(given), recursive=True))
        for path in [Path(match) for match in matches] or [given]:
            paths += _inside(path, endings, depth) if path.is_dir() else [path]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"Name at least one file, and none twice; got: {listing(paths)}.")
    return paths


def _inside(folder: Path, endings: Collection[str], depth: str) -> list[Path]:
    # Systems hide files behind a dot, and Excel marks an open workbook with ~$.
    files = [x for x in folder.glob(depth) if x.is_file() and not x.name.startswith((".", "~$"))]
    files = [x for x in files if x.name.lower().removesuffix(".gz").endswith(tuple(endings))]
    if not files:
        require_file(folder)  # raises, with advice if it holds a format that we do not read
    return sorted(files, key=natural_order)


def require_file(path: str | Path) -> Path:
    path = Path(path).expanduser()
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if why := _NOT_READ.get(file.suffix.lower(), _NOT_READ.get(file.name)):
            raise ValueError(f"{path}: {why}")
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name the file in it that should be read.")
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    return path


def stem(path: Path) -> str:
    return path.name.removesuffix(".gz").rpartition(".")[0] or path.name


@contextmanager
def naming(source: str | Path) -> Iterator[None]:
    """Start any error's message with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{source}: {str(error).strip().removeprefix(f'{source}: ')}") from error
    except MemoryError as error:
        raise ValueError(f"{source}: There is not enough memory for it. {_IN_PARTS}") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library's parser, which may raise anything on a damaged file."""
    try:
        yield
    except (MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:100] or type(error).__name__
        raise ValueError(
            f"This is not {kind}, or it is damaged or cut short ({detail}). Export it again."
        ) from error


def require_memory(n_bytes: float, n_rows: float = 0) -> None:
    """Refuse a file by its size alone, before it is loaded."""
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"It is too large: it has {n_rows:,.0f} rows or so, and the limit is {MAX_ROWS:,}. "
            + _IN_PARTS
        )
    n_bytes += BYTES_PER_CELL * n_rows  # each row keeps its file and line
    limit, process = min(MAX_BYTES, psutil.virtual_memory().total), psutil.Process()
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limit = min(limit, cap - process.memory_info().vms)
    if n_bytes > limit:
        raise ValueError(
            f"It is too large: reading it takes at least {n_bytes / 1e9:,.1f} GB of memory, and "
            f"the limit here is {limit / 1e9:,.1f} GB. {_IN_PARTS}"
        )


def read_text(path: Path) -> str:
    # The opening stands for the rest, in its cells to a line and in how well it is compressed.
    with _unpacked(path) as (file, packed):
        opening = file.read(_OPENING)
        share = path.stat().st_size / packed.tell() if len(opening) == _OPENING else 1
    n_lines = opening.count(b"\n")
    n_cells = n_lines + max(map(opening.count, (b",", b";", b"\t", b"|")))
    require_memory((2 * len(opening) + BYTES_PER_CELL * n_cells) * share, n_lines * share)
    with _unpacked(path) as (file, _):
        content = file.read()
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if not (content and text) or text.isspace():
        raise ValueError(NO_CELLS)
    if "\0" in text:
        raise ValueError(
            "This is not a text table, or it is damaged. If it is Parquet, xlsx, MATLAB or NWB, "
            "give its name that ending. Otherwise save it as CSV."
        )
    return text


@contextmanager
def _unpacked(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The content, and the file on the disk that it is read from."""
    compression = infer_compression(path, "infer")
    with (
        parsing("a text file"),
        open(path, "rb") as packed,
        get_handle(packed, "rb", compression=compression, is_text=False) as file,
    ):
        yield file.handle, packed
