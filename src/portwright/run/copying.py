"""A copy of a project in which its build uses our compiler wrappers, rebuilds everything, and writes nowhere else."""

import os
import re
import shlex
import stat
import sys
import time
from pathlib import Path

from portwright.run import toolchain
from portwright.run.trees import copy_file, entries, is_foreign
from portwright.source.commands import COMPILER_NAME
from portwright.source.errors import InputError
from portwright.source.includes import HEADERS, language_of

MAX_FILES = 200_000
MAX_BYTES = 8 * 2**30
_MAX_REWRITTEN_BYTES = 16 * 2**20

_SCRIPT = """#!/bin/sh
exec {python} -I -S -c 'import sys; sys.path.insert(0, sys.argv[1]); from portwright.run.wrapper import main
sys.exit(main(sys.argv[2], sys.argv[3:]))' {package} {compiler} "$@"
"""


class Redirection:
    """Turns paths into `home` into paths into `tree`, and full paths of compilers into those of wrappers."""

    def __init__(self, home: Path, tree: Path, wrappers: Path) -> None:
        self.on_path = wrappers / "bin"
        self._wrappers = wrappers
        self._tree = os.fsencode(tree)
        spellings = {str(home)}
        if (logical := os.environ.get("PWD")) and Path(logical).resolve() == home:
            spellings.add(logical)
        homes = b"|".join(re.escape(os.fsencode(spelling)) for spelling in spellings)
        compilers = rb"/(?:[\w.+-]+/)*" + COMPILER_NAME.pattern.encode()
        self._pattern = re.compile(
            rb"(?=/)(?:(?<![\w./)}+~-])|(?<=-[ILJo]))(?:(%s)(?![\w.+/-])|(?:%s)(?![\w.+-]))" % (compilers, homes)
        )
        self._homes = re.compile(homes)
        self.on_path.mkdir(parents=True)
        (self.on_path / ".portwright-wrappers").touch()
        for name, compiler in toolchain.programs().items():
            if COMPILER_NAME.fullmatch(name):
                _write_wrapper(self.on_path / name, compiler)

    def text(self, text: str) -> str:
        return os.fsdecode(self.data(os.fsencode(text)))

    def data(self, data: bytes) -> bytes:
        return self._pattern.sub(self._replacement, data)

    def _replacement(self, match: re.Match[bytes]) -> bytes:
        if match[1] and os.access(match[1], os.X_OK) and Path(compiler := os.fsdecode(match[1])).is_file():
            wrapper = self._wrappers / "full" / os.path.normpath(compiler).lstrip("/")
            _write_wrapper(wrapper, compiler)
            return os.fsencode(wrapper)
        home = self._homes.match(match[0])
        return self._tree + match[0][home.end() :] if home else match[0]


def _write_wrapper(wrapper: Path, compiler: str) -> None:
    if not wrapper.exists():
        wrapper.parent.mkdir(parents=True, exist_ok=True)
        parts = {"python": sys.executable, "package": str(Path(__file__).parents[2]), "compiler": compiler}
        wrapper.write_bytes(os.fsencode(_SCRIPT.format(**{name: shlex.quote(part) for name, part in parts.items()})))
        wrapper.chmod(0o755)


def copy_project(home: Path, copy: Path, redirection: Redirection, scratch: Path) -> None:
    """Sources become newer than everything else, so objects left by an earlier build are made again."""
    listing = []
    size = 0
    for path, status in entries(home, lambda path: path == scratch or is_foreign(path) or _is_moved_cmake_tree(path)):
        listing.append((path, status))
        size += status.st_size
        if len(listing) > MAX_FILES or size > MAX_BYTES:
            message = f"this folder is too large to copy: over {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB"
            raise InputError(message, "use a checkout without old results, and name large inputs by full path", home)
    copy.mkdir(parents=True)
    now = time.time_ns() - 2 * 10**9
    for path, status in listing:
        target = copy / path.relative_to(home)
        if stat.S_ISDIR(status.st_mode):
            target.mkdir()
        elif stat.S_ISLNK(status.st_mode) and (real := Path(os.path.realpath(path))).is_relative_to(home):
            target.symlink_to(os.path.relpath(real, path.parent))
        elif path.is_dir():
            target.symlink_to(path.resolve())
        elif path.is_file() and os.access(path, os.R_OK):
            copy_file(path, target)
            is_source = language_of(path) or path.suffix in HEADERS
            if not is_source and status.st_size <= _MAX_REWRITTEN_BYTES:
                data = target.read_bytes()
                if b"\0" not in data and (changed := redirection.data(data)) != data:
                    target.write_bytes(changed)
            stamp = now if is_source else min(status.st_mtime_ns, now - 10**9)
            os.utime(target, ns=(stamp, stamp))


def _is_moved_cmake_tree(folder: Path) -> bool:
    """CMake refuses a cache that was made at another path, and its makefiles would write there."""
    cache = folder / "CMakeCache.txt"
    if not os.access(cache, os.R_OK) or (folder / "CMakeLists.txt").exists():
        return False
    made_in = re.search(rb"^CMAKE_CACHEFILE_DIR:INTERNAL=(.*)$", cache.read_bytes(), re.MULTILINE)
    return made_in is not None and Path(os.fsdecode(made_in[1])).resolve() != folder
