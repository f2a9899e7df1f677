"""A CUDA program as C++: first with every kernel on fibers, and from that with kernels split."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from portwright.emit.cpu import dormant, folder
from portwright.emit.cpu.kernels import split_files
from portwright.emit.cpu.preparing import prepared
from portwright.front.cuda.reading import read_device_code
from portwright.ir.device import DeviceCode, Function
from portwright.plan.threads.program import Plan, plan_threads
from portwright.plan.threads.steps import UnsplittableError
from portwright.porting.cuda.dormancy import Dormancy
from portwright.porting.translation import Translation
from portwright.run import trees
from portwright.run.cuda import calls_runtime, host_flags
from portwright.run.project import Project
from portwright.run.sources import needed_files
from portwright.run.workers import WorkerCrashed, map_isolated
from portwright.runtime import cuda as runtime
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language, decode
from portwright.source.flags import CUDA_FLAG, is_cuda_unit, map_paths, search_path

_USES_CUDA = re.compile(rb"\b(__global__|__device__|cuda[A-Z]\w*|cuda_\w+\.h|cuda\.h)")
_DEVICE_CODE = re.compile(rb"__global__|__device__")
_OWN_HEADERS = {
    "thread_loops.h": "pw::Block",
    "warp_loops.h": "pw::(Exchange|Votes)",
    "block_atomics.h": "pw::in_block",
    "warp.h": "pw::converge",
}


@dataclass(frozen=True)
class Draft:
    """`lines` gives the file and the lines that each split function has in the translation."""

    translation: Translation
    plan: Plan | None
    lines: Mapping[Function, tuple[Path, range]]


class Drafter:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._dormancy = Dormancy(project)
        self.borrowed = _borrowed_headers(project, self._dormancy.unguarded)
        originals = {**{name: file.read_bytes() for name, file in self.borrowed.items()}, **project.files}
        cuda = {project.relative(unit.path) for unit in project.units if is_cuda_unit(unit)}
        hosts = {project.relative(u.path) for u in project.units if calls_runtime(u.path, u.flags, project.root)} - cuda
        compiled = {project.relative(unit.path) for unit in project.units}
        self._renamed = folder.new_names(originals, compiled)
        self._originals = originals
        self._sources = {
            self._renamed[name]: folder.as_cpp(
                name, data, self._renamed, runtime.TOOLKIT_HEADERS, is_cuda=name in cuda, is_host=name in hosts
            )
            for name, data in originals.items()
        }
        self._keep_openmp_asleep()
        self._tree = Path(tempfile.mkdtemp(prefix="draft-", dir=project.scratch))
        self._code: DeviceCode | None = None

    def _keep_openmp_asleep(self) -> None:
        dormancy = self._dormancy
        for old, new in self._renamed.items():
            file = self._file(old)
            if file in dormancy.first_lines:
                self._sources[new] = dormant.asleep(self._sources[new], but_simd=dormancy.has_simd)
            if file in dormancy.hiding_macro:
                self._sources[new] = folder.without_openmp_macro(self._sources[new])

    def _file(self, name: Path) -> Path:
        return self.borrowed.get(name, self._project.root / name)

    def read(self) -> None:
        """Raises if clang cannot read the program."""
        self._code = self._parse()
        if changed := prepared(self._code):
            self._sources |= self._by_name(changed)
            self._code = self._parse()

    def on_fibers(self) -> Draft:
        return Draft(self._translation(self._sources), None, {})

    def split(self, barred: Collection[Function] = ()) -> Draft:
        assert self._code
        plan = _planned(self._code, barred)
        done = split_files(plan)
        lines = {function: (self._name(function.file.path), found) for function, found in done.lines.items()}
        return Draft(self._translation({**self._sources, **self._by_name(done.texts)}), plan, lines)

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self._code.functions if function.kernel] if self._code else []

    def openmp_notes(self) -> Iterator[str]:
        dormancy, root = self._dormancy, self._project.root
        carried = set(map(self._file, self._originals))
        asleep = {file: line for file, line in dormancy.first_lines.items() if file in carried}
        woken = {file: line for file, line in dormancy.first_lines.items() if file not in carried} | dormancy.shared
        first, second = (
            ", ".join(f"{os.path.relpath(f, root)}:{n}" for f, n in each.items()) for each in (asleep, woken)
        )
        if first:
            yield f"The original is built without OpenMP, so its directives are comments in the port: {first}."
        if hiding := sorted(str(self._project.relative(file)) for file in dormancy.hiding_macro):
            yield f"As in the original, `_OPENMP` is not defined in {', '.join(hiding)}."
        if second:
            yield f"-fopenmp may wake directives that the original ignores; the port ran with them: {second}."

    def origin(self, function: Function, line: int) -> tuple[str, int]:
        """The user's file and line. The text that was read may have gained an `#include` at its top."""
        name = next(old for old, new in self._renamed.items() if new == self._name(function.file.path))
        gained = function.file.text.count("\n") - self._originals[name].count(b"\n")
        shown = os.path.relpath(self.borrowed[name], self._project.root) if name in self.borrowed else str(name)
        return shown, line - gained

    def _name(self, path: str) -> Path:
        return Path(path).relative_to(self._tree)

    def _by_name(self, texts: Mapping[str, str]) -> dict[Path, bytes]:
        return {self._name(path): text.encode("latin-1") for path, text in texts.items()}

    def _parse(self) -> DeviceCode:
        root, translation = self._project.root, self._translation(self._sources)
        for name, data in translation.files.items():
            trees.write_file(self._tree / name, data)

        moved = partial(self._project.in_copy, self._tree)
        units = [CompileUnit(moved(u.path), u.language, tuple(map_paths(u.flags, moved))) for u in translation.units]
        texts = {str(self._tree / name): data for name, data in self._sources.items()}
        wanted = [u for u in units if any(_DEVICE_CODE.search(texts.get(str(f), b"")) for f in needed_files([u])[0])]
        (code,) = map_isolated(lambda units: read_device_code(units, texts), [wanted])
        if isinstance(code, WorkerCrashed | RecursionError):
            file = root / wanted[0].path.relative_to(self._tree) if len(wanted) == 1 else None
            raise InputError("the code is nested too deeply for the parser", "split the deepest statement", file)
        if isinstance(code, Exception):
            raise code
        return code

    def _translation(self, sources: Mapping[Path, bytes]) -> Translation:
        project = self._project
        texts = [decode(data) for data in sources.values()]
        headers = runtime.headers_for([*texts, *map(decode, self._originals.values())])
        headers += [
            name for name, mark in _OWN_HEADERS.items() if name not in headers and re.search(mark, "".join(texts))
        ]
        umbrella = folder.umbrella_text(runtime.FOLDER, headers)
        files = {**sources, **runtime.carried(headers), folder.UMBRELLA: umbrella}
        nearest = (f"-I{project.root}",) if self.borrowed else ()
        units = [
            replace(
                unit, path=project.root / self._renamed[project.relative(unit.path)], flags=(*nearest, *_flags(unit))
            )
            for unit in project.units
        ]
        replaced = tuple(old for old, new in self._renamed.items() if old != new and old in project.files)
        return Translation(files, tuple(units), replaced)


def _planned(code: DeviceCode, barred: Collection[Function]) -> Plan:
    """Loops that a barrier parts hold for one outcome of each `#if`, so they cannot serve two."""
    plan = plan_threads(code, barred)
    torn = {function for function, split in plan.splits.items() if function in code.varied and not split.whole}
    if not torn:
        return plan
    plan = _planned(code, {*barred, *torn})
    for kernel, error in plan.on_fibers.items():
        if error.function in torn:
            reason = f"`{error.function.name}` is compiled more than once, with different branches of an `#if`"
            plan.on_fibers[kernel] = UnsplittableError(reason, error.function)
    return plan


def _flags(unit: CompileUnit) -> list[str]:
    own = [flag for flag in unit.flags if flag != CUDA_FLAG]
    return host_flags(own) if unit.language is Language.CPP else own


def _borrowed_headers(project: Project, wanted: Collection[Path]) -> dict[Path, Path]:
    """The headers in `-I` folders outside the project, by the name that includes them, if any is CUDA or `wanted`."""
    outside = [file for file in sorted(needed_files(project.units)[0]) if not file.is_relative_to(project.root)]
    found: dict[Path, Path] = {}
    for searched in dict.fromkeys(each for unit in project.units for each in search_path(unit.flags)):
        inside = [
            file for file in outside if file.is_relative_to(searched) and file.name not in runtime.TOOLKIT_HEADERS
        ]
        changes = (file in wanted or _USES_CUDA.search(file.read_bytes()) for file in inside)
        if not (searched / "cuda_runtime.h").exists() and any(changes):
            found |= {file.relative_to(searched): file for file in inside}
    return {name: file for name, file in found.items() if name not in project.files}
