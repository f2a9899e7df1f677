"""The arrays in a binary file: NumPy and HDF5 through their libraries, anything else by its likeliest layout."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from portwright.verify.rules import Rules

Arrays = dict[str, NDArray[Any]]

_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x1a]")
_CONTAINERS = (b"\x93NUMPY", b"PK\x03\x04", b"\x89HDF")
_SAMPLE = 2**16


def is_data(content: bytes) -> bool:
    """Whether it is anything but text."""
    return bool(_CONTROL.search(content)) or (
        content.count(b"\n") == 0 and "\ufffd" in content.decode(errors="replace")
    )


def arrays_in(content: bytes, like: bytes) -> Arrays | None:
    """By name; a file's only array has none. `like` is the original's file, which sets the layout of raw data.
    None if `content` is not of its format."""
    if not like.startswith(_CONTAINERS):
        return _raw(content, like)
    reader = _hdf5 if like.startswith(_CONTAINERS[-1]) else _numpy
    try:
        return dict(part for name, array in reader(content) for part in _fields(name, array))
    except (OSError, ValueError, EOFError, KeyError, RuntimeError, TypeError, zipfile.BadZipFile):
        return None


def hold_the_same(ours: bytes, theirs: bytes, rules: Rules) -> bool:
    """For NumPy and HDF5 files, whose bytes also tell when they were written."""
    left, right = (arrays_in(data, ours) if ours.startswith(_CONTAINERS) else None for data in (ours, theirs))
    if left is None or right is None or left.keys() != right.keys():
        return False
    pairs = ((left[name], right[name]) for name in left if not rules.ignores(name))
    return all((a.shape, a.dtype, a.tobytes()) == (b.shape, b.dtype, b.tobytes()) for a, b in pairs)


def _numpy(content: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        yield "", loaded
    else:
        yield from ((name, np.asarray(loaded[name])) for name in loaded.files)


def _hdf5(content: bytes) -> Iterator[tuple[str, NDArray[Any]]]:
    import h5py

    with h5py.File(io.BytesIO(content), "r") as file:
        items = [file]
        file.visititems(lambda _name, item: items.append(item))
        for item in items:
            if isinstance(item, h5py.Dataset):
                if item.external or item.is_virtual:
                    raise ValueError("its data lies in other files")
                yield item.name, np.asarray(item[()])
            yield from ((f"{item.name}@{key}", np.asarray(value)) for key, value in item.attrs.items())


def _fields(name: str, array: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    if array.dtype.names:
        for field in array.dtype.names:
            yield from _fields(f"{name}.{field}", array[field])
    elif array.dtype.kind == "c":
        yield from ((f"{name}.real", array.real), (f"{name}.imag", array.imag))
    elif array.dtype.kind == "O":
        yield name, np.array([str(np.asarray(item).tolist()) for item in array.flat]).reshape(array.shape)
    else:
        yield name, array


def _raw(content: bytes, like: bytes) -> Arrays:
    kind, start = _layout(like)
    width = np.dtype(kind).itemsize
    count = max(0, len(content) - start) // width
    body = content[start : start + count * width]
    edges = content[:start] + content[start + len(body) :]
    name = f"as {np.dtype(kind).name}" + f" from byte {start}" * bool(start)
    return {name: np.frombuffer(body, kind), "other bytes": np.frombuffer(edges, "u1")}


def _layout(data: bytes) -> tuple[str, int]:
    """A type and the first byte. Floats are tried first: read as doubles, half of them would hide in low bits."""
    if len(data) % 4:
        return "u1", 0

    def values(kind: str, start: int) -> NDArray[Any]:
        cells = np.frombuffer(data, kind, max(0, len(data) - start) // np.dtype(kind).itemsize, min(start, len(data)))
        return np.asarray(cells[cells != 0][:_SAMPLE])

    def plausible(kind: str, start: int) -> float:
        with np.errstate(all="ignore"):
            size = np.abs(values(kind, start))
            return float(np.mean((size > 1e-35) & (size < 1e35))) if len(size) else 0

    pairs = values("<u8", 0)
    low, high = ((pairs >> shift & 0xFF).astype(int) for shift in (23, 55))
    if len(pairs) and np.mean((np.abs(low - high) < 24) & (low > 0)) > 0.6:
        return "<f4", 0
    # A Fortran record starts with its length.
    doubles = max((("<f8", 0), ("<f8", 4)), key=lambda layout: plausible(*layout))
    lone_floats = np.mean((high == 0) & (low > 0)) > 0.2 if len(pairs) else True
    if plausible(*doubles) > 0.5 and not (lone_floats and doubles[1] == 0):
        return doubles
    return ("<f4", 0) if plausible("<f4", 0) > 0.5 else ("<i4", 0)
