"""What the text around a loop says about it: directives, comments and preprocessor lines."""

import re

from portwright.analysis.facts import Reason
from portwright.analysis.reasons import reason
from portwright.ir import tree as t
from portwright.source.files import Language, Span


def _covers(mark: t.Mark, span: Span) -> bool:
    covered = mark.covers
    return covered is not None and covered.file == span.file and covered.start <= span.start < covered.end


def _says(mark: t.Mark, word: str) -> bool:
    return mark.kind == "portwright" and re.match(rf"{word}\b", mark.text.strip(), re.IGNORECASE) is not None


def declared_safe(function: t.Function, loop: t.Stmt) -> bool:
    return any(_says(m, "safe") and m.covers and m.covers.line == loop.span.line for m in function.marks)


def inactive_branches(function: t.Function, span: Span) -> tuple[Span, ...]:
    return tuple(mark.span for mark in function.marks if mark.kind == "inactive" and span.contains(mark.span))


def switched_off(function: t.Function, directive: t.Mark) -> bool:
    """Under a switch of the program's own, so that `-fopenmp` alone does not wake it."""
    return any(
        m.kind == "inactive" and m.span.contains(directive.span) and "_OPENMP" not in m.text for m in function.marks
    )


def why_untouchable(function: t.Function, loop: t.Stmt) -> Reason | None:
    """Why no directive may be added to this loop, even if its iterations are independent."""
    span = loop.span
    for mark in function.marks:
        if _says(mark, "skip") and _covers(mark, span):
            return reason("skipped", "a `portwright: skip` comment covers it", mark.span)
    for mark in function.marks:
        if (
            mark.kind == "openmp"
            and not switched_off(function, mark)
            and (_covers(mark, span) or span.contains(mark.span))
        ):
            where = "is under" if _covers(mark, span) else "holds"
            return reason("already-parallel", f"it {where} the OpenMP line `{mark.text.strip()}`", mark.span)
    fortran = function.language is Language.FORTRAN
    if function.pure:
        return reason("pure-procedure", f"`{function.name}` may not hold a parallel directive", span)
    if isinstance(loop, t.Loop) and (loop.form == "other" or not (loop.header.exact or fortran)):
        return reason("cannot-edit", "its header comes from a macro or is not in a form that OpenMP accepts", span)
    for mark in function.marks:
        if (
            mark.kind == "pragma"
            and mark.covers
            and mark.covers.start in (span.start, mark.span.start)
            and _covers(mark, span)
            and binds_to_loop(mark.text)
        ):
            return reason("cannot-edit", f"the directive `{mark.text.strip()}` must stay next to it", mark.span)
    return _cut_by_preprocessor(function, span)


def binds_to_loop(text: str) -> bool:
    return re.search(r"\b(ivdep|unroll|vector|novector|loop|acc|simd)\b", text, re.IGNORECASE) is not None


def _cut_by_preprocessor(function: t.Function, span: Span) -> Reason | None:
    depth = 0
    inside = [mark for mark in function.marks if mark.kind == "conditional" and span.contains(mark.span)]
    for mark in sorted(inside, key=lambda found: found.span.start):
        word = "".join(re.findall(r"[a-z]+", mark.text.lower())[:1])
        depth += word.startswith("if") - (word == "endif")
        if depth < 0 or (depth == 0 and word.startswith("el")) or word in ("define", "undef", "include"):
            return reason("preprocessor", f"the line `{mark.text.strip()}` lies inside it", mark.span)
    return reason("preprocessor", "an `#if` opens inside it and closes after it", span) if depth else None
