"""Other names for Fortran data that gfortran cannot map by its own.

It refuses a structure that has allocatable components, and maps all of a COMMON block for any variable in it.
A kernel therefore uses associate names. Copies go through small subroutines, since `enter data` would leave an
associate name's descriptor on the device for good.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from portwright.analysis.usage import variables_in
from portwright.emit.site import Site
from portwright.emit.writer import Writer, writer_at
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import Node, children
from portwright.plan.device.model import Kernel, Section
from portwright.plan.directives import copied_vars
from portwright.source.edits import Edit
from portwright.source.files import Language, SourceFile, Span

_MOVERS = {
    ("enter data", "map(to: "): "copy_in",
    ("enter data", "map(alloc: "): "allocate",
    ("exit data", "map(from: "): "copy_out",
    ("exit data", "map(release: "): "release",
    ("exit data", "map(delete: "): "delete",
    ("update", "from("): "to_host",
    ("update", "to("): "to_device",
}
_TYPES = {"int": "integer", "real": "real", "complex": "complex", "bool": "logical"}


def is_unmappable(var: t.Var) -> bool:
    return isinstance(var.type, t.Record) and not var.type.plain


def _tag(file: SourceFile) -> str:
    """Subroutines of two files may not have one name."""
    return re.sub(r"[^a-z0-9]", "", Path(file.path).stem.lower())[:20]


def mover_call(site: Site, construct: str, opening: str, section: Section, item: str) -> str:
    kind = getattr(section.base.type, "element", None)
    if not isinstance(kind, t.Scalar):
        raise UnprintableError("a component that is no array of numbers")
    name = f"pw_{_MOVERS[construct, opening]}_{_TYPES[kind.kind]}{kind.bits // (16 if kind.kind == 'complex' else 8)}"
    return f"call {name}_{_tag(site.file)}({item}, size({item}, kind=8))"


def movers(file: SourceFile, new_code: str, like: Span) -> Iterator[Edit]:
    """The subroutines that the new code calls, at the end of the file."""
    directives = {name: f"target {construct} {opening}a)" for (construct, opening), name in _MOVERS.items()}
    pattern = rf"(?i)\bpw_({'|'.join(directives)})_([a-z]+)(\d+)_{_tag(file)}\b"
    for call in dict.fromkeys(found[0].lower() for found in re.finditer(pattern, new_code)):
        action, kind, size = next(iter(re.findall(pattern, call)))
        writer = writer_at(file, like, Language.FORTRAN)
        with writer.nested(f"subroutine {call}(a, n)", "end subroutine"):
            writer.line("integer(8) :: n")
            writer.line(f"{kind}({size}) :: a(n)")
            writer.directive(directives[action])
        start = "" if file.data.endswith(b"\n") else file.newline
        yield Edit(file.path, len(file.data), len(file.data), start + file.newline + writer.text())


class Associations:
    """Raises `UnprintableError`."""

    def __init__(self, site: Site, kernel: Kernel) -> None:
        self._selectors: dict[str, str] = {}
        self._renames: dict[str, str] = {}
        self.roots: set[t.Var] = set()
        if not site.fortran:
            return
        changed = {*copied_vars(kernel.facts), *kernel.results}
        changed |= {
            one.target.var
            for one in kernel.facts.reductions
            if isinstance(one.target, t.Ref) and isinstance(one.target.type, t.Scalar)
        }
        for var in variables_in(kernel.statement):
            if var.overlay and var not in changed and isinstance(var.type, t.Scalar | t.Array):
                self._selectors[var.name] = _selector(var.name, var.type)
                self.roots.add(var)
            elif is_unmappable(var):
                self.roots.add(var)
        if any(is_unmappable(block.root) and not block.steps for block in kernel.arrays):
            raise UnprintableError("a write to a structure that has allocatable components")
        if any(is_unmappable(var) for callee in kernel.callees for var in variables_in(*callee.body)):
            raise UnprintableError("a call that uses a structure with allocatable components")
        sums = {site.show(one.target) for one in kernel.facts.reductions if one.form == "element"}
        for member in _components(kernel.statement):
            if (path := site.show(member)) not in (*self._renames, *sums):
                self._renames[path] = site.fresh(member.name)
                self._selectors[self._renames[path]] = _selector(path, member.type)

    def renamed(self, code: str) -> str:
        for path, name in self._renames.items():
            code = re.sub(r"(?i)(?<![\w%])" + r" *% *".join(map(re.escape, path.split("%"))) + r"\b", name, code)
        return code

    @contextmanager
    def around(self, writer: Writer) -> Iterator[None]:
        pairs = ", ".join(f"{name} => {selector}" for name, selector in self._selectors.items())
        with writer.nested(f"associate ({pairs})", "end associate") if pairs else nullcontext():
            yield


def _selector(name: str, kind: t.Type) -> str:
    """A scalar's value, since a device would otherwise get its address."""
    return f"({name})" if isinstance(kind, t.Scalar) else name


def _components(node: Node) -> Iterator[t.Member]:
    """The outermost components of unmappable structures."""
    start = node
    while isinstance(start, t.Member):
        start = start.base
    if not (isinstance(start, t.Ref) and is_unmappable(start.var)):
        yield from (member for child in children(node) for member in _components(child))
    elif isinstance(node, t.Member) and isinstance(getattr(node.type, "element", node.type), t.Scalar):
        yield node
    else:
        raise UnprintableError("a structure with allocatable components that is used as a whole")
