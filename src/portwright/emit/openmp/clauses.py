"""The clauses of a directive."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from portwright.analysis.facts import Private, Reduction
from portwright.emit.openmp.copies import IDENTITIES
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.directives import Directive, copied_vars, needs_declaring, needs_heap, reduced_var, stored_type
from portwright.source.files import Language

_FORTRAN_OPERATORS = {"&&": ".and.", "||": ".or.", "&": "iand", "|": "ior", "^": "ieor"}
_EXTREMES = {("min", "real"): "pw_smallest", ("max", "real"): "pw_largest"}


def operator(site: Site, reduction: Reduction) -> str:
    if site.fortran and reduction.element.kind == "bool" and reduction.op == "^":
        return ".neqv."
    return _FORTRAN_OPERATORS.get(reduction.op, reduction.op) if site.fortran else reduction.op


def listed(clause: str, names: Iterable[str], prefix: str = "") -> list[str]:
    unique = list(dict.fromkeys(names))
    return [f"{clause}({prefix}{', '.join(unique)})"] if unique else []


@dataclass(slots=True)
class Sharing:
    """Names by how threads share them; `reductions` is by operator, and `declared` defines those not built in."""

    shared: list[str] = field(default_factory=list)
    private: list[str] = field(default_factory=list)
    first: list[str] = field(default_factory=list)
    last: list[str] = field(default_factory=list)
    reductions: dict[str, list[str]] = field(default_factory=dict)
    declared: list[str] = field(default_factory=list)

    def add_reduction(self, site: Site, reduction: Reduction, name: str) -> None:
        op = operator(site, reduction)
        if needs_declaring(reduction, site.language):
            combiner, start = f"omp_out {op}= omp_in", IDENTITIES[op]
            op = site.fresh("sum" if op == "+" else "product")
            self.declared.append(
                f"declare reduction({op} : __typeof__({name}) : {combiner}) initializer(omp_priv = {start})"
            )
        self.reductions.setdefault(op, []).append(name)

    @property
    def exchanged(self) -> list[str]:
        """The copied variables whose originals are read or written."""
        return [*self.first, *self.last, *(name for names in self.reductions.values() for name in names)]

    def exchange_clauses(self) -> list[str]:
        reductions = (text for op, names in self.reductions.items() for text in listed("reduction", names, f"{op}:"))
        return [*listed("firstprivate", self.first), *listed("lastprivate", self.last), *reductions]


def sharing(site: Site, directive: Directive) -> Sharing:
    """Everything but heap copies and reductions into one element, which need code of their own."""
    facts, loop = directive.facts, directive.loop
    result = Sharing()
    inside = {node.var for node in walk(loop) if isinstance(node, t.Declare)}
    inside |= {node.index for node in walk(loop) if isinstance(node, t.Loop) and node.declares_index}
    for private in facts.private:
        made_up = private.var == loop.index and loop.form != "plain"
        if not (needs_heap(private) or private.var in inside or made_up):
            _add_private(site, result, private, directive)
    if site.fortran and directive.threads and directive.simd:
        # Otherwise gfortran 12 has every thread store the index's final value.
        result.private.insert(0, loop.index.name)
    for reduction in facts.reductions:
        if reduction.form == "variable":
            var = reduced_var(reduction)
            if var is None:
                raise UnprintableError("a reduction that no clause can name")
            result.add_reduction(site, reduction, var.name)
    words = set(re.findall(r"(?<![\w.>:%])\w+", _folded(site, site.file.text(loop.span))))
    named = {node.var for node in walk(loop) if isinstance(node, t.Ref)} - inside - copied_vars(facts)
    result.shared = [var.name for var in facts.shared if var in named and _can_list(site, var, words)]
    return result


def _add_private(site: Site, result: Sharing, private: Private, directive: Directive) -> None:
    name, kind = private.var.name, stored_type(private.var)
    if isinstance(kind, t.Array) and kind.shape == "assumed-size":
        raise UnprintableError("a private array of unknown size")
    # `private` would give a C++ object its default value, so a vector would be empty.
    constructed = not site.fortran and _runs_code(kind)
    # The whole of a copy goes back, also the parts that the last iteration leaves alone.
    partial = private.last and not isinstance(kind, t.Scalar | t.Pointer)
    if private.first or constructed or partial:
        result.first.append(name)
    if private.last:
        result.last.append(name)
    indices = {side.loop.index for side in (directive.facts, *directive.collapsed) if isinstance(side.loop, t.Loop)}
    if name not in (*result.first, *result.last) and private.var not in indices:
        result.private.append(name)


def _runs_code(kind: t.Type) -> bool:
    if isinstance(kind, t.Array):
        return kind.shape == "vector" or _runs_code(kind.element)
    return isinstance(kind, t.OtherType) or (isinstance(kind, t.Record) and not kind.plain)


def _folded(site: Site, text: str) -> str:
    return text.lower() if site.fortran else text


def _can_list(site: Site, var: t.Var, words: set[str]) -> bool:
    """Variables are shared by default, so one that a compiler might not accept in the list is left out."""
    function = site.region.function
    if var.storage is t.Storage.THREAD or not var.name.isidentifier() or (var.name == "this" and not site.fortran):
        return False
    if var.constant and (site.fortran or var.storage is t.Storage.STATIC):
        return False
    # It may be a static member of the class, which gcc refuses here.
    if site.language is Language.CPP and var.storage is t.Storage.STATIC and (function.module or function.host):
        return False
    return _folded(site, var.name) in words or (not site.fortran and var.storage is not t.Storage.STATIC)


def team_clauses(site: Site, directive: Directive, *, traced: bool, combined_simd: bool = False) -> list[str]:
    if traced or directive.threshold is None:
        return []
    try:
        return [f"if({'parallel: ' * combined_simd}{site.show(directive.threshold)})"]
    except UnprintableError:
        return []


def loop_clauses(directive: Directive) -> list[str]:
    collapses = directive.collapsed and directive.loop.form != "concurrent"
    collapse = [f"collapse({len(directive.collapsed) + 1})"] if collapses else []
    return [*collapse, f"schedule({directive.schedule})", *_simdlen(directive)]


def _simdlen(directive: Directive) -> list[str]:
    return [f"simdlen({directive.lanes})"] if directive.lanes else []


def simd_directive(site: Site, directive: Directive) -> str:
    names = sharing(site, directive)
    if not site.fortran:
        names.reductions = {}
        for reduction in directive.facts.reductions:
            var, declared = reduced_var(reduction), _EXTREMES.get((reduction.op, reduction.element.kind))
            assert var is not None
            names.reductions.setdefault(declared or reduction.op, []).append(var.name)
    return " ".join(["simd", *listed("private", names.private), *names.exchange_clauses(), *_simdlen(directive)])
