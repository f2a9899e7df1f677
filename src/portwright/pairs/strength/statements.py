"""Faults in statements: a bound off by one, swapped indices, and a flipped bit in a computed value."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from portwright.ir import tree as t
from portwright.ir.directives import closing, split
from portwright.ir.printer import UnprintableError, print_expr
from portwright.ir.walk import walk
from portwright.pairs.strength.fault import Fault, Kind
from portwright.pairs.strength.fortran_edits import rewritten
from portwright.source.edits import Edit
from portwright.source.files import Language, SourceFile, Span

_FRACTION_BITS = {32: 23, 64: 52}
_DO = re.compile(r"(\w+:)?do(\d*),?(\w+)=(.*)")
_REFERENCE = re.compile(r"[A-Za-z_]\w*\s*(?=[\[(])")


def bound_faults(loop: t.Loop, file: SourceFile) -> Iterator[Fault]:
    if loop.test == "!=" or loop.form not in ("plain", "other"):
        return
    forward, back = (" + 1", " - 1") if loop.test[0] == "<" else (" - 1", " + 1")
    for end, shift, words in (
        (0, forward, "starts one late"),
        (1, back, "ends one early"),
        (1, forward, "ends one late"),
    ):
        span = (loop.start, loop.stop)[end].span
        if file.language is Language.FORTRAN:
            edits = rewritten(file, loop.header, _shifting(end, shift))
        elif span.exact and span != loop.header and loop.header.contains(span):
            edits = (Edit(file.path, span.start, span.end, f"({file.text(span)}){shift}"),)
        else:
            continue
        if edits:
            yield Fault(Kind.BOUND, loop.span.line, f"the loop over `{loop.index.name}` {words}", edits)


def _shifting(end: int, shift: str) -> Callable[[str], str | None]:
    def change(text: str) -> str | None:
        if not (do := _DO.fullmatch(text)) or len(parts := split(do[4], ",")) < 2:
            return None
        parts[end] += shift
        return f"{do[1] or ''}do {do[2]} {do[3]} = {', '.join(parts)}"

    return change


def index_faults(statement: t.Stmt, around: Sequence[t.Loop], file: SourceFile) -> Iterator[Fault]:
    """In one array reference, two of the enclosing loops' indices trade places."""
    fortran = file.language is Language.FORTRAN
    indices = list(dict.fromkeys(loop.index.name.lower() if fortran else loop.index.name for loop in around))
    arrays = {node.var.name.lower() for node in walk(statement) if isinstance(node, t.Ref)}
    arrays |= {node.name.lower() for node in walk(statement) if isinstance(node, t.Member)}
    text = _text_of(statement.span, file)
    for match in _REFERENCE.finditer(text):
        start, end = match.start(), closing(text, match.end()) + 1
        while text.startswith("[", end):
            end = closing(text, end) + 1
        reference = text[start:end]
        # In C a name before `(` is a macro that accesses an array, unless it is a function's or a keyword.
        if not (match[0].strip().lower() in arrays or (not fortran and match[0].isupper() and "[" not in reference)):
            continue
        for one, other in combinations(indices, 2):
            if (swapped := _traded(reference, one, other)) != reference:
                edits = _replaced(statement.span, file, text[:start] + swapped + text[end:])
                if edits:
                    change = " ".join(f"`{reference}` becomes `{swapped}`".split())
                    yield Fault(Kind.INDEX, statement.span.line, change, edits)


def _traded(text: str, one: str, other: str) -> str:
    names = rf"(?<![\w.>%])({re.escape(one)}|{re.escape(other)})\b"
    return re.sub(names, lambda match: other if match[0] == one else one, text)


def _text_of(span: Span, file: SourceFile) -> str:
    if file.language is not Language.FORTRAN:
        return file.text(span) if span.exact else ""
    seen: list[str] = []
    rewritten(file, span, seen.append)
    return "".join(seen)


def _replaced(span: Span, file: SourceFile, text: str) -> tuple[Edit, ...]:
    if file.language is Language.FORTRAN:
        return rewritten(file, span, lambda _: text)
    return (Edit(file.path, span.start, span.end, text),)


def bit_faults(
    statement: t.Stmt, assign: t.Assign, loop: t.Loop | None, file: SourceFile, chance: random.Random
) -> Iterator[Fault]:
    """One bit of the stored value flips: in the first iteration of `loop`, or else whenever the statement runs.

    A count of executions would pick another value in each run of a parallel loop.
    """
    scalar = assign.target.type
    if not isinstance(scalar, t.Scalar) or scalar.kind not in ("int", "real") or scalar.bits not in _FRACTION_BITS:
        return
    if any(isinstance(n, t.Assign | t.Call) or getattr(n, "overlaps", False) for n in walk(assign.target)):
        return
    bit = chance.randrange(scalar.bits)
    try:
        first = f"{loop.index.name} == ({print_expr(loop.start, file.language)})" if loop else ""
    except UnprintableError:
        return
    text = _text_of(statement.span, file)
    if file.language is Language.FORTRAN:
        target, new = _flipped_in_fortran(text, scalar, bit, first)
    else:
        target = file.text(assign.target.span) if assign.target.span.exact else ""
        flip = f"((unsigned char *)&({target}))[{bit // 8}] ^= {1 << bit % 8};"
        new = f"{{ {text} {f'if ({first}) ' if first else ''}{flip} }}"
    if text and target and (edits := _replaced(statement.span, file, new)):
        size = 2.0 ** min(0, bit - _FRACTION_BITS[scalar.bits]) if scalar.kind == "real" else None
        when = f" in the first iteration over `{loop.index.name}`" if loop else ""
        change = f"bit {bit} of {scalar.bits} flips in `{' '.join(target.split())}`{when}"
        yield Fault(Kind.BIT, statement.span.line, change, edits, size)


def _flipped_in_fortran(text: str, scalar: t.Scalar, bit: int, first: str) -> tuple[str, str]:
    """The target and the new statement. The flip is part of the value, so a one-line IF or a label still fits."""
    start = closing(text, 2) + 1 if text.startswith("if(") else 0
    target, *value = split(text[start:], "=")
    if len(value) != 1 or not target or value[0].startswith(">"):
        return "", ""
    kind = scalar.bits // 8
    mask = f"ibset(0_{kind}, {bit})"
    mask = f"merge({mask}, 0_{kind}, {first})" if first else mask
    stored = f"{scalar.kind}({value[0]}, {kind})"
    mold = f"0.0_{kind}" if scalar.kind == "real" else f"0_{kind}"
    return target, f"{text[:start]}{target} = transfer(ieor(transfer({stored}, 0_{kind}), {mask}), {mold})"
