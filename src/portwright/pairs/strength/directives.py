"""Faults in directives: a variable loses its clause, or a synchronisation goes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from portwright.ir import tree as t
from portwright.ir.directives import Clause, Directive, split
from portwright.ir.walk import loops_in
from portwright.pairs.strength.fault import Fault, Kind
from portwright.pairs.strength.fortran_edits import directive_lines
from portwright.source.edits import Edit
from portwright.source.files import Language, SourceFile

_SYNCHRONISING = ("atomic", "critical", "barrier", "ordered", "single", "taskwait", "target update")
_WEAKER = {"firstprivate": "private", "lastprivate": "private", "private": "", "reduction": ""}
_WEAKER_MAP = {"tofrom": "to", "from": "alloc", "to": "alloc"}
_ORDERING = ("depend", "copyin")


def directive_faults(
    directive: Directive, later: Sequence[Directive], function: t.Function, file: SourceFile
) -> Iterator[Fault]:
    """`later` are the function's directives after this one."""
    span = directive.span
    if directive.is_end or not span.exact or not file.text(span).lstrip().startswith(("#", "!", "c", "C", "*")):
        return
    if len(directive.names) == 1 and directive.names[0] in _SYNCHRONISING:
        partner = next((other for other in later if other.names == directive.names), None)
        gone = [directive, *([partner] if partner and partner.is_end else [])]
        edits = tuple(Edit(file.path, one.span.start, one.span.end, "") for one in gone)
        yield Fault(Kind.CLAUSE, span.line, f"`{directive.names[0]}` is dropped", edits)
        return
    for number, clause in enumerate(directive.clauses):
        for change, stand_ins in _weakened(clause, directive, function):
            clauses = [*directive.clauses[:number], *stand_ins, *directive.clauses[number + 1 :]]
            edit = Edit(file.path, span.start, span.end, _text(directive.names, clauses, file))
            yield Fault(Kind.CLAUSE, span.line, change, (edit,))


def _weakened(clause: Clause, directive: Directive, function: t.Function) -> Iterator[tuple[str, list[Clause]]]:
    """Each way to weaken the clause for one of its variables, with the clauses that then stand in its place."""
    if clause.name in _ORDERING:
        yield f"`{clause.name}({clause.argument})` is dropped", []
    if clause.name not in (*_WEAKER, "map"):
        return
    head, items = clause.argument[: clause.argument.rfind(clause.value)], split(clause.value, ",")
    for item in items:
        others = [other for other in items if other != item]
        rest = [replace(clause, argument=head + ", ".join(others))] if others else []
        old = f"`{clause.name}({head}{item})`"
        if clause.name == "map":
            if weaker := _WEAKER_MAP.get((clause.modifiers or ["tofrom"])[-1]):
                yield f"{old} becomes `map({weaker}: {item})`", [*rest, Clause("map", f"{weaker}: {item}")]
        elif weaker := _WEAKER[clause.name]:
            both = item in directive.listed("firstprivate") & directive.listed("lastprivate")
            yield f"{old} is dropped", rest if both else [*rest, Clause(weaker, item)]
        elif item not in _private_anyway(directive, function):
            named = directive.value("default") not in (None, "shared")
            yield f"{old} is dropped", [*rest, *[Clause("shared", item.partition("[")[0])] * named]


def _private_anyway(directive: Directive, function: t.Function) -> set[str]:
    """The index of the directive's own loop, and in Fortran those of all loops under it."""
    covered = directive.mark.covers
    loops = [n for n in loops_in(*function.body) if isinstance(n, t.Loop) and covered and covered.contains(n.span)]
    if function.language is Language.FORTRAN:
        return {loop.index.name.lower() for loop in loops}
    own = (directive.number("collapse") or 1) if {"for", "simd"} & set(directive.names) else 0
    return {loop.index.name for loop in loops[:own]}


def _text(names: Sequence[str], clauses: Sequence[Clause], file: SourceFile) -> str:
    fortran = file.language is Language.FORTRAN
    words = ["do" if fortran and name == "for" else name for name in names]
    words += [f"{clause.name}({clause.argument})" if clause.argument else clause.name for clause in clauses]
    return directive_lines(file, re.sub(r", *", ", ", " ".join(words))) if fortran else f"#pragma omp {' '.join(words)}"
