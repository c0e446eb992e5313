"""MATLAB files: tables, or vectors with an entry for each trial, at any depth of structs."""

import os
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from struct import unpack
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from neurorl._checks import import_extra, listing
from neurorl._isolation import Failure, isolated
from neurorl.io.bpod import is_bpod, with_bpod_columns
from neurorl.io.files import BYTES_PER_CELL, parsing, require_memory
from neurorl.io.names import Wanted, fold
from neurorl.io.understood import say

Struct = dict[str, Any]
_KIND = "a MATLAB file"
_COMPRESSED = 15  # the format's miCOMPRESSED
_WIDEST = 1000  # columns of a matrix that can be named
_COPIES = 3  # the parser's, ours and the table's


def read_matlab(path: Path, wanted: Wanted) -> dict[str, pd.DataFrame]:
    """The table or struct with the most wanted fields. A struct array may give several tables."""
    found = dict(_structs("", _load(path), {}, wanted))
    merit = {name: _merit(structs[0], wanted) for name, structs in found.items()}
    chosen = [name for name in found if merit[name] == max(merit.values())]
    if len(chosen) > 1 and not max(merit.values())[0]:
        raise ValueError(
            f"Cannot tell which of these holds the table: {listing(x or 'the top' for x in chosen)}"
            ". Say which fields are which columns, with --column OURS=THEIRS."
        )
    tables = {}
    for name in chosen:
        parts = [_table(struct, wanted) for struct in found[name]]
        if len(parts) > 1 and max(map(len, parts)) == 1:  # an element for each trial
            parts = [pd.concat(parts, ignore_index=True)]
        for k, part in enumerate(parts):
            tables[f"{name}({k + 1})" if len(parts) > 1 else name] = part
    return tables


def _load(path: Path) -> Struct:
    """scipy reads plain files. Only mat-io reads v7.3, and strings, tables and other objects."""
    from scipy.io.matlab import loadmat, matfile_version

    with parsing(_KIND), open(path, "rb") as file:
        version = matfile_version(file)[0]
        file.seek(116)  # where the header points to the file's objects, if it has any
        is_plain = version == 0 or (version == 1 and not file.read(8).strip(b"\0 "))
        n_bytes = _unpacked_size(file) if version == 1 else path.stat().st_size
    load = loadmat if is_plain else import_extra("matio", "matlab").load_from_mat
    if version == 2:
        n_bytes = _parsed(_hdf5_size, path)
    require_memory(_COPIES * n_bytes)
    content = _parsed(load, path)
    with parsing(_KIND):
        return {name: _plain(x) for name, x in content.items() if not name.startswith("__")}


def _parsed(read: Callable[[Path], Any], path: Path) -> Any:
    """In another process, since scipy's parser can crash on a damaged file."""
    path = path.absolute()

    def attempt() -> Any:
        try:
            with warnings.catch_warnings(action="ignore"):
                return read(path)
        except Exception as error:
            return error

    result = isolated(attempt)
    with parsing(_KIND):
        if isinstance(result, Failure):
            raise ValueError(f"the parser {result.why}")
        if isinstance(result, Exception):
            raise result
    return result


def _unpacked_size(file: BinaryIO) -> int:
    """Each variable starts with its type and its size. A compressed one has them again inside."""
    file.seek(126)
    tag, total = "<II" if file.read(2) == b"IM" else ">II", 0
    while len(start := file.read(8)) == 8:
        kind, size = unpack(tag, start)
        end = file.tell() + size
        if end > os.fstat(file.fileno()).st_size:
            raise EOFError("a variable runs past the end")
        if kind == _COMPRESSED:
            size = unpack(tag, zlib.decompressobj().decompress(file.read(1024), 8))[1]
        total += size
        file.seek(end)
    return total


def _hdf5_size(path: Path) -> int:
    """Of the arrays in a v7.3 file."""
    sizes: list[int] = []
    with import_extra("h5py", "matlab").File(path) as file:
        file.visititems(lambda _, x: sizes.append(getattr(x, "nbytes", 0)))
    return sum(sizes)


def _plain(thing: Any) -> Any:
    """Structs and tables as dicts, arrays of them as lists, and arrays without axes of one."""
    if isinstance(thing, pd.DataFrame):
        table = thing.reset_index(drop=not any(thing.index.names))
        return {str(name): _plain(x.to_numpy()) for name, x in table.items()}
    if isinstance(thing, pd.Categorical):
        labels = np.append(thing.categories.to_numpy(object), [None])
        thing = labels[thing.codes]
    if not isinstance(thing, np.ndarray):
        return thing
    if thing.dtype.names:
        structs = [{k: _plain(x[k]) for k in thing.dtype.names} for x in thing.ravel()]
        return structs[0] if len(structs) == 1 else structs or None
    if thing.dtype == object and thing.size:
        cells = [_plain(x) for x in thing.ravel()]
        if len(cells) == 1 or all(isinstance(x, dict) for x in cells):
            return cells[0] if len(cells) == 1 else cells
        thing = np.fromiter(cells, object).reshape(thing.shape)
    return thing.squeeze()[()] if thing.size else None


def _structs(
    name: str, thing: Any, outer: Struct, wanted: Wanted
) -> Iterator[tuple[str, list[Struct]]]:
    """Every struct and struct array. Each inherits labels such as `subject` from those around."""
    if isinstance(thing, dict):
        thing = thing | _named_columns(thing, wanted)
        labels = {k: x for k, x in thing.items() if wanted.is_label(k) and _is_single(x)}
        if is_bpod(thing):
            yield name, [outer | with_bpod_columns(thing)]
            return
        yield name, [outer | thing]
        for field, inner in thing.items():
            yield from _structs(f"{name}.{field}".lstrip("."), inner, outer | labels, wanted)
    elif isinstance(thing, list):
        yield name, [outer | x for x in thing]
        for k, element in enumerate(thing):
            inner = _structs(f"{name}({k + 1})", element, outer, wanted)
            yield from inner if is_bpod(element) else list(inner)[1:]


def _named_columns(struct: Struct, wanted: Wanted) -> Struct:
    """The columns of matrices that were asked for: `data_2` is MATLAB's `data(:, 2)`."""
    return {
        f"{name}_{k + 1}": x[:, k]
        for name, x in struct.items()
        if isinstance(x, np.ndarray) and x.ndim == 2
        for k in range(min(x.shape[1], _WIDEST))
        if fold(f"{name}_{k + 1}") in wanted.named
    }


def _is_single(field: Any) -> bool:
    return field is not None and pd.api.types.is_scalar(field)


def _merit(struct: Struct, wanted: Wanted) -> tuple[int, int]:
    """The essential fields; or failing those, the known ones and whether any is an array."""
    fields = {name: x for name, x in struct.items() if not isinstance(x, dict | list)}
    if n_essential := sum(map(wanted.is_essential, fields)):
        return n_essential, 0
    return 0, sum(map(wanted.knows, fields)) + any(map(np.ndim, fields.values()))


def _table(struct: Struct, wanted: Wanted) -> pd.DataFrame:
    """Vectors as columns, with single values repeated."""
    fields = _flat(struct)
    vectors = {k: x for k, x in fields.items() if isinstance(x, np.ndarray) and _is_vector(x)}
    sizes = {name: len(x) for name, x in vectors.items()}
    needed = {name: size for name, size in sizes.items() if wanted.knows(name)} or sizes
    if len(set(needed.values())) > 1:
        listed = listing(f"{name} has {size}" for name, size in needed.items())
        raise ValueError(f"The vectors must have one entry for each trial, but {listed}.")
    n_rows, columns, others = max(needed.values(), default=1), {}, []
    require_memory(BYTES_PER_CELL * n_rows * len(needed), n_rows)  # a stored cell may be one byte
    for name, field in fields.items():
        is_letters = isinstance(field, str) and len(field) == n_rows and not wanted.is_label(name)
        is_constant = field is None or _is_single(field)
        if is_letters and wanted.knows(name):
            columns[name] = list(field)  # as in choice = 'LRRL'
        elif sizes.get(name) == n_rows:
            columns[name] = field.astype(object) if field.dtype.kind in "TU" else field
        elif is_constant and not (wanted.is_essential(name) and n_rows > 1):
            columns[name] = field
        elif wanted.knows(name):
            raise ValueError(
                f"{name} must be a vector with one entry for each trial, but is "
                f"{f'of size {field.shape}' if isinstance(field, np.ndarray) else repr(field)}."
            )
        else:
            others.append(name)
    if others and not vectors and not any(map(wanted.knows, columns)):
        raise ValueError(
            f"It has no vectors, only {listing(others)}. Name a matrix's columns by their number, "
            f"as in --column choice={others[0]}_2."
        )
    if others:
        say(f"Left out, for not having one entry a trial: {listing(others)}.")
    return pd.DataFrame(columns, index=range(n_rows))


def _is_vector(field: np.ndarray) -> bool:
    if field.dtype == object:
        return field.ndim == 1 and all(map(pd.api.types.is_scalar, field))
    return field.ndim == 1 and field.dtype.kind != "c"


def _flat(struct: Struct) -> Struct:
    """The fields of inner structs join their parent's. Of two equal names, the outer one wins."""
    fields = {name: x for name, x in struct.items() if not isinstance(x, dict | list)}
    for parent, inner in struct.items():
        for name, field in _flat(inner).items() if isinstance(inner, dict) else ():
            fields[f"{parent}.{name}" if name in fields else name] = field
    return fields
