"""The files of a program, read when first needed, and the modules that they offer each other."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from portwright.front.fortran.declarations import scope_of
from portwright.front.fortran.dialect import dialect_of
from portwright.front.fortran.expressions import evaluate
from portwright.front.fortran.lines import Reader
from portwright.front.fortran.scanner import scan
from portwright.front.fortran.scope import Context, Derived, Scope
from portwright.front.fortran.structure import Unit, descend, read_units
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language

_MODULE = re.compile(
    rb"(?:^|;|\xef\xbb\xbf)[ \t]*(?:module[ \t]+(\w+)[ \t]*(?:[!;\r]|$|[ \t]{20})"
    rb"|submodule[ \t]*\([ \t]*(\w+)[^)\n]*\)[ \t]*(\w+))",
    re.I | re.M,
)
_INTRINSIC = CompileUnit(Path(__file__).with_name("intrinsic_modules.f90"), Language.FORTRAN)


def digest_of(path: str) -> str:
    """Empty where there is no such file."""
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return ""


def _module_name(unit: Unit) -> str:
    return unit.name.text if unit.kind == "module" else f"{unit.prefix.text.split(':')[0]}:{unit.name.text}"


@dataclass(slots=True, eq=False)
class ParsedFile:
    source: CompileUnit
    reader: Reader
    context: Context
    units: list[Unit] = field(default_factory=list)
    modules: dict[str, Unit] = field(default_factory=dict)
    error: InputError | None = None
    digests: dict[str, str] = field(default_factory=dict)
    dependencies: "set[ParsedFile] | None" = None

    def used_modules(self) -> set[str]:
        names, waiting = set(), list(self.units)
        while waiting:
            unit = waiting.pop()
            waiting += unit.contained
            names.update([unit.prefix.text] if unit.kind == "submodule" else [])
            for node in descend(unit.body):
                waiting += node.units
                names.update(re.findall(r"^(?:.*::)?(\w+)", node.rest.text) if node.kind == "use" else [])
        return names


class Library:
    def __init__(self, sources: Sequence[CompileUnit]) -> None:
        self.providers: dict[str, list[CompileUnit]] = {}
        self._parsed: dict[CompileUnit, ParsedFile] = {}
        self._derived: dict[str, Derived] = {}
        for source in (*sources, _INTRINSIC):
            with suppress(OSError):
                data = source.path.read_bytes().lower()
                for module, ancestor, submodule in _MODULE.findall(data) if b"module" in data else ():
                    self.providers.setdefault((module or ancestor + b":" + submodule).decode(), []).append(source)

    def parsed(self, source: CompileUnit) -> ParsedFile:
        """Only files that hold modules are remembered."""
        if source in self._parsed:
            return self._parsed[source]
        reader = Reader(dialect_of(source))
        scopes: dict[str, Scope | None] = {}

        def module(name: str) -> Scope | None:
            if name not in scopes:
                found = next((one for one in self._candidates(name, file) if name in one.modules), None)
                scopes[name] = scope_of(found.modules[name], found.context, None) if found else None
            return scopes[name]

        file = ParsedFile(source, reader, Context(reader.dialect, module, evaluate, self._derived))
        try:
            file.units = read_units(scan(source.path, reader))
        except InputError as error:
            file.error = error
        file.digests = dict.fromkeys(reader.absent, "")
        file.digests |= {path: hashlib.sha256(read.data).hexdigest() for path, read in reader.files.items()}
        file.modules = {_module_name(unit): unit for unit in file.units if unit.kind in ("module", "submodule")}
        if file.modules or file.error:
            self._parsed[source] = file
        return file

    def _candidates(self, name: str, user: ParsedFile) -> list[ParsedFile]:
        """The user's own file if it has the module; else those that may, the nearest first."""
        if name in user.modules:
            return [user]

        def distance(source: CompileUnit) -> int:
            return -len(os.path.commonpath([source.path.parent, user.source.path.parent]))

        return [self.parsed(source) for source in sorted(self.providers.get(name, ()), key=distance)]

    def inputs(self, file: ParsedFile) -> dict[str, str]:
        """The digest of each file whose content or absence bears on `file`."""
        digests: dict[str, str] = {}
        seen, waiting = {file}, [file]
        while waiting:
            one = waiting.pop()
            if one.dependencies is None:
                one.dependencies = {other for name in one.used_modules() for other in self._candidates(name, one)}
            waiting += one.dependencies - seen
            seen |= one.dependencies
            digests |= one.digests
        return digests
