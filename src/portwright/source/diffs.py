"""Unified diffs of bytes."""

import difflib
import io
import os
from pathlib import Path


def unified_diff(path: Path, old: bytes | None, new: bytes) -> bytes:
    """`old` is None for a new file.

    There is no `diff --git` line: with one, `git apply` in a subfolder of a repository skips the file in silence.
    """
    before, after = (io.BytesIO(data).readlines() for data in (old or b"", new))
    hunks = list(difflib.diff_bytes(difflib.unified_diff, before, after))[2:]
    if not hunks:
        return b""
    header = b"--- %s\n+++ %s\n" % (b"/dev/null" if old is None else _name("a" / path), _name("b" / path))
    return header + b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in hunks
    )


def _name(path: Path) -> bytes:
    name = os.fsencode(path)
    plain = bytes(range(32, 127)).translate(None, b'"\\')
    if name.translate(None, plain):
        return b'"%s"' % b"".join(bytes([byte]) if byte in plain else b"\\%03o" % byte for byte in name)
    return name + b"\t" if b" " in name else name
