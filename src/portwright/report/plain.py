"""Users' text made safe to show."""

import os
import re
from pathlib import Path

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters, and bytes that are not UTF-8, as escapes: a source file must not steer the terminal."""

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\x{code & 0xFF:02x}" if code < 0x100 or 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"

    return _UNPRINTABLE.sub(escape, text)


def from_here(root: str, file: str) -> str:
    """A report's `file` as the user would name it: from the current folder if it lies under that."""
    path = Path(os.path.normpath(Path(root, file)))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
