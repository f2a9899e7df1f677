"""A copy of a project in which its build uses our compiler wrappers, rebuilds everything, and writes nowhere else."""

import os
import re
import shlex
import stat
import sys
import time
from pathlib import Path

from portwright.run import toolchain
from portwright.run.cuda import gpu_compiler
from portwright.run.sandbox import may_read
from portwright.run.trees import copy_file, entries, is_environment, is_foreign
from portwright.source.commands import COMPILER_NAME
from portwright.source.errors import InputError
from portwright.source.includes import HEADERS, language_of

MAX_FILES = 200_000
MAX_BYTES = 8 * 2**30
_MAX_REWRITTEN_BYTES = 16 * 2**20

# A toolkit's nvcc, by its full path or under a variable.
_NVCC_PATH = re.compile(rb"(?<![\w./)}+~-])(?:\$[({]\w+[)}]|\$\w+|/usr|/opt)(?:/[\w.+-]+)*/nvcc(?![\w.+/-])")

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
        self._spellings: set[bytes] = set()
        self.add_spelling(str(home))
        if (logical := os.environ.get("PWD")) and Path(logical).resolve() == home:
            self.add_spelling(logical)
        self.on_path.mkdir(parents=True)
        (self.on_path / ".portwright-wrappers").touch()
        for name, compiler in toolchain.programs().items():
            if COMPILER_NAME.fullmatch(name):
                _write_wrapper(self.on_path / name, compiler)
        # The emulator stands in for nvcc, so a build may call it where none is installed.
        _write_wrapper(self.on_path / "nvcc", gpu_compiler() or "nvcc")

    def add_spelling(self, home: str) -> None:
        """Also as make and Ninja escape it."""
        self._spellings |= {os.fsencode(home.replace(" ", space)) for space in (" ", "\\ ", "$ ")}
        self._homes = re.compile(b"(?:%s)(?![\\w.+-])" % b"|".join(map(re.escape, sorted(self._spellings)[::-1])))
        compilers = rb"/(?:[\w.+-]+/)*" + COMPILER_NAME.pattern.encode()
        start = rb"(?=/)(?:(?<![\w./)}+~-])|(?<=-[ILJo]))"
        self._pattern = re.compile(start + rb"(?:(%s)(?![\w.+/-])|%s)" % (compilers, self._homes.pattern))

    def text(self, text: str) -> str:
        return os.fsdecode(self.data(os.fsencode(text)))

    def data(self, data: bytes) -> bytes:
        data = self._pattern.sub(self._replacement, data)
        return _NVCC_PATH.sub(b"nvcc", data) if b"/nvcc" in data and not gpu_compiler() else data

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
    environments = []
    size = 0

    def skip(folder: Path) -> bool:
        if is_environment(folder):
            environments.append(folder)
        passed_over = folder == scratch or is_foreign(folder) or not may_read(folder)
        return passed_over or not _adopt_cmake_cache(folder, home, redirection)

    _adopt_cmake_cache(home, home, redirection)
    for path, status in entries(home, skip):
        if not may_read(path):
            continue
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
    for folder in filter(may_read, environments):  # the build may use tools installed there
        (copy / folder.relative_to(home)).symlink_to(folder)


def _adopt_cmake_cache(folder: Path, home: Path, redirection: Redirection) -> bool:
    """CMake's files name the project where it was configured. False if that place cannot be told."""
    cache = folder / "CMakeCache.txt"
    text = cache.read_bytes() if os.access(cache, os.R_OK) else b""
    if not (found := re.search(rb"^CMAKE_CACHEFILE_DIR:INTERNAL=(/.*)$", text, re.MULTILINE)):
        return True
    made_in, below = Path(os.fsdecode(found[1])).parts, folder.relative_to(home).parts
    cut = len(made_in) - len(below)
    if cut > 1 and made_in[cut:] == below:
        redirection.add_spelling(str(Path(*made_in[:cut])))
        return True
    return (folder / "CMakeLists.txt").exists()
