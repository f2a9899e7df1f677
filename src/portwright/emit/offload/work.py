"""Work arrays on the heap: each thread of a target region has a slice of one block of device memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from portwright.analysis.facts import Private
from portwright.emit.guards import include_runtime
from portwright.emit.offload.vectors import Vectors
from portwright.emit.openmp import headers
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.plan.device.model import Kernel
from portwright.plan.directives import stored_type
from portwright.source.edits import Edit
from portwright.source.files import Language

_THREADS, _MOST_TEAMS, _MOST_ELEMENTS = 64, 256, 2**24


def fills(kernel: Kernel) -> int:
    """How many launches precede the kernel's own, to start each slice from its array."""
    return sum(private.first for private in kernel.work)


class WorkArrays:
    """The last iteration works on the array itself, if that is needed afterwards. Raises `UnprintableError`."""

    def __init__(self, site: Site, kernel: Kernel, vectors: Vectors) -> None:
        self._site, self._lines, self._blocks = site, list[str](), list[str]()
        self.edits: list[Edit] = []
        self.clauses: list[str] = []
        self.support: tuple[Edit, ...] = ()
        if not kernel.work:
            return
        if len(kernel.nest) > 1 or kernel.loop.form != "plain":
            raise UnprintableError("a work array in a loop without a plain index")
        self._teams, self._thread = site.fresh("teams"), site.fresh("slice")
        sizes = [self._size(private) for private in kernel.work]
        limits = [f"{_MOST_ELEMENTS // _THREADS} / ({' + '.join(sizes)} + 1) + 1"]
        limits += [f"({site.show(kernel.facts.trips)}) / {_THREADS} + 1"] if kernel.facts.trips else []
        self._lines.append(f"long {self._teams} = {_MOST_TEAMS};")
        self._lines += (f"if ({self._teams} > {limit}) {self._teams} = {limit};" for limit in limits)
        top = [f"const long {self._thread} = omp_get_team_num() * {_THREADS}L + omp_get_thread_num();"]
        top += (self._slice(kernel, one, size, vectors) for one, size in zip(kernel.work, sizes, strict=True))
        self.edits = headers.at_top_of_body(site, kernel.loop, top)
        self.clauses = [f"num_teams({self._teams})", f"thread_limit({_THREADS})"]
        if site.language is Language.CPP:
            self.support = include_runtime(site.file, "omp.h")
        else:
            self._lines.insert(0, "int omp_get_team_num(void), omp_get_thread_num(void);")

    def _size(self, private: Private) -> str:
        site, kind = self._site, stored_type(private.var)
        vector = getattr(kind, "shape", "") == "vector"
        if not isinstance(kind.element if isinstance(kind, t.Array) else getattr(kind, "target", None), t.Scalar):
            raise UnprintableError(f"a work array `{private.var.name}` of other than plain numbers")
        name = site.fresh(f"{private.var.name}_length")
        count = f"{private.var.name}.size()" if vector or private.count is None else site.show(private.count)
        self._lines.append(f"const long {name} = {count}{'' if vector else f' > 0 ? {count} : 0'};")
        return name

    def _slice(self, kernel: Kernel, private: Private, size: str, vectors: Vectors) -> str:
        """Declares its block, and returns the line that gives a thread its slice."""
        site, name = self._site, private.var.name
        block, whole, at = site.fresh(f"{name}_slices"), site.fresh(f"{name}_whole"), site.fresh("k")
        pointer, length = f"__typeof__(&{name}[0])", f"{self._teams} * {_THREADS} * {size}"
        self._lines.append(f"{pointer} {block} = ({pointer})__builtin_malloc({length} * sizeof *{block} + 1);")
        self._lines += [f"if (!{block}) __builtin_abort();", f"#target enter data map(alloc: {block}[0:{length}])"]
        self._blocks.append(f"{block}[0:{length}]")
        own = f"{block} + {self._thread} * {size}"
        if private.first or private.last:
            start = f"{name}.data()" if private.var in vectors.own_names else name
            self._lines += [f"{pointer} {whole} = {start};", "#target teams distribute parallel for"]
            self._lines.append(f"for (long {at} = 0; {at} < {length}; {at}++) {block}[{at}] = {whole}[{at} % {size}];")
        if private.last:
            own = f"{headers.continues(site, kernel.loop)} ? {own} : {whole}"
        return f"__typeof__({block}) {vectors.own_names.get(private.var, name)} = {own};"

    @contextmanager
    def allocated(self, writer: Writer) -> Iterator[None]:
        for line in self._lines:
            if line.startswith("#"):
                writer.directive(line[1:])
            else:
                writer.line(line)
        yield
        for block in self._blocks:
            writer.directive(f"target exit data map(delete: {block})")
            writer.line(f"__builtin_free({block.partition('[')[0]});")
