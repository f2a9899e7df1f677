"""The folder in which a program without its own build runs, with copies of the data it may open."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from portwright.run.sandbox import may_read
from portwright.run.trees import copy_file, entries, is_foreign
from portwright.source.includes import HEADERS, language_of

# Files that nothing names are copied within these limits: the sources may lie in a home folder.
UNNAMED_FILES = 1000
UNNAMED_BYTES = 64 * 2**20
NAMED_FILES = 20_000

_LITERAL = re.compile(rb"""["']([\w./][\w./ +%-]{0,250})["']""")


class RunFolder:
    """A stand-in for `root`, placed as deep under `top` as `root` is, so that `../data` stays inside `top`."""

    def __init__(self, top: Path, root: Path, scratch: Path) -> None:
        self.top = top
        self.path = self.mirror(root)
        self.origins: dict[Path, Path] = {}
        self._root = root
        self._cwd = Path.cwd()
        self._scratch = scratch

    def mirror(self, path: Path) -> Path:
        return self.top / path.relative_to(path.anchor)

    def argument(self, word: str) -> str:
        """An absolute path into the user's folders becomes the path of its copy."""
        option, equals, value = word.rpartition("=")
        path = Path(os.path.normpath(value))
        ours = any(path.is_relative_to(folder) and len(folder.parts) > 1 for folder in (self._root, self._cwd))
        return option + equals + str(self.mirror(path)) + "/" * value.endswith("/") if ours else word

    def fill(self, arguments: Iterable[str], texts: Iterable[bytes]) -> None:
        """Copies what `arguments` or the strings in `texts` name, then whatever else lies beside the sources."""
        self.path.mkdir(parents=True)
        for word in arguments:
            value = word.rpartition("=")[2]
            if self.argument(word) != word:
                self._copy_named(Path(value), Path(self.argument(value)))
            else:
                self._copy_relative(value)
        for literal in sorted({match for text in texts for match in _LITERAL.findall(text)}):
            name = os.fsdecode(literal)
            self._copy_relative(name.partition("%")[0].rpartition("/")[0] if "%" in name else name)
        room = UNNAMED_BYTES
        for path, status in islice(self._entries(self._root), UNNAMED_FILES):
            is_code = language_of(path) or path.suffix in (*HEADERS, ".o", ".mod") or status.st_mode & stat.S_IXUSR
            if stat.S_ISDIR(status.st_mode):
                self._copy(path, self.mirror(path))
            elif not is_code and status.st_size <= room:
                room -= status.st_size
                self._copy(path, self.mirror(path))

    def _entries(self, folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
        def skip(path: Path) -> bool:
            return (
                path.name.startswith((".", "portwright-"))
                or path == self._scratch
                or is_foreign(path)
                or not may_read(path)
            )

        return entries(folder, skip)

    def _copy_relative(self, name: str) -> None:
        if name.strip("./") and not name.startswith("/"):
            copy = Path(os.path.normpath(self.path / name))
            for base in (self._cwd, self._root):
                if len(base.parts) > 1:
                    self._copy_named(base / name, copy)

    def _copy_named(self, origin: Path, copy: Path) -> None:
        if not copy.is_relative_to(self.top):
            return
        if os.access(origin.parent, os.R_OK):
            self._copy(origin.parent, copy.parent)
        if os.access(origin, os.R_OK) and may_read(origin):
            self._copy(origin, copy)
            for path, _ in islice(self._entries(origin), NAMED_FILES):
                self._copy(path, copy / path.relative_to(origin))

    def _copy(self, origin: Path, copy: Path) -> None:
        try:
            if origin.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
            elif origin.is_file() and not copy.exists() and may_read(origin):
                copy_file(origin, copy)
                self.origins[copy] = origin
        except (PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError):
            return  # the program could not have opened it either
