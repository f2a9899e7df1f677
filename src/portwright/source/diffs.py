"""Unified diffs of bytes."""

import difflib
import io
import os
from pathlib import Path


def unified_diff(path: Path, old: bytes | None, new: bytes | None) -> bytes:
    """`old` is None for a new file, and `new` for one that is removed.

    There is no `diff --git` line: with one, `git apply` in a subfolder of a repository skips the file in silence.
    """
    before, after = (io.BytesIO(data).readlines() for data in (old or b"", new or b""))
    hunks = list(difflib.diff_bytes(difflib.unified_diff, before, after))[2:]
    if not hunks:
        return b""
    sides = (("a", old), ("b", new))
    header = b"--- %s\n+++ %s\n" % tuple(b"/dev/null" if data is None else _name(side / path) for side, data in sides)
    return header + b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunks
    )


def _name(path: Path) -> bytes:
    name = os.fsencode(path)
    plain = bytes(range(32, 127)).translate(None, b'"\\')
    if name.translate(None, plain):
        return b'"%s"' % b"".join(bytes([byte]) if byte in plain else b"\\%03o" % byte for byte in name)
    return name + b"\t" if b" " in name else name
