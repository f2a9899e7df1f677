"""A decomposition, in words for the report."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from portwright.analysis.facts import LoopFacts
from portwright.emit.mpi.loops import takes_threads
from portwright.emit.mpi.splits import Style
from portwright.ir import tree as t
from portwright.ir.printer import print_expr
from portwright.ir.sizes import constant_value
from portwright.plan.mpi.model import Decomposition, Gather, Split, Use
from portwright.porting import results
from portwright.source.files import Language, Span
from portwright.verify.mpi.layer import Counts


def _place(span: Span, root: Path) -> str:
    return f"{os.path.relpath(span.file, root)}:{span.line}"


def action(split: Split, style: Style) -> str:
    words = ["is split into a block for each rank", *["on threads within it"] * takes_threads(split, style)]
    order = " in serial order" * style.exact
    words += (
        [f"{one.op} reduction of {one.name}{order * one.reorders}" for one in split.facts.reductions]
        if split.facts
        else []
    )
    guarded = bool(split.conditions or split.distinct) or split.guard.at_run_time
    return ", ".join([*words, *["behind a run-time guard"] * guarded])


def _use(use: Use, split: Split) -> str:
    language = split.function.language
    if use.ends is None:
        return f"all of {use.name}"
    low, high = (print_expr(end, language) for end in use.ends)
    along = f" in dimension {use.dim}" if use.dim else " in each plane" if use.planes else ""
    if use.stride is None:
        return f"{use.name} from {low} to {high}{along}, on every rank"
    below, above = map(constant_value, use.ends)
    if constant_value(use.stride) == 1 and below is not None and above is not None and below <= 0 <= above:
        halo = f" and a halo of {-below} before it and {above} after" if below or above else ""
        return f"its block of {use.name}{along}{halo}"
    index = split.statement.index.name if isinstance(split.statement, t.Loop) else "k"
    stride = print_expr(use.stride, language)
    start = index if stride == "1" else f"({stride}) * {index}"
    return f"{use.name} at {start} plus {low}{f' to {high}' * (high != low)}{along}"


def _gather(gather: Gather, root: Path) -> results.MpiGather:
    language: Language = gather.function.language
    part = " to ".join(dict.fromkeys(print_expr(end, language) for end in gather.ends or ()))
    return results.MpiGather(
        array=gather.name,
        part=f"{'rows ' * gather.rows}{part}" if part else "all",
        file=os.path.relpath(gather.statement.span.file, root),
        line=gather.statement.span.line,
        streamed=gather.streams,
    )


def _arrays(plan: Decomposition, root: Path) -> Iterator[results.MpiArray]:
    for one in plan.placements:
        why = one.why_replicated or "each rank has memory for its block and halo only"
        if one.whole_at and not one.why_replicated:
            why = f"ranks write their own blocks, but {_place(one.whole_at, root)} may bring each of them all of it"
        yield results.MpiArray(
            name=one.name,
            file=os.path.relpath(one.span.file, root),
            line=one.span.line,
            placement="replicated" if one.why_replicated else "gathered" if one.whole_at else "distributed",
            why=why,
        )


def describe(plan: Decomposition, counts: Sequence[Counts], root: Path) -> results.MpiReport:
    splits = [
        results.MpiSplit(
            file=os.path.relpath(split.statement.span.file, root),
            line=split.statement.span.line,
            loop=split.facts.loop.id if split.facts else "",
            writes=list(dict.fromkeys(_use(use, split) for use in split.uses if use.kind != "reads")),
            reads=list(dict.fromkeys(_use(use, split) for use in split.uses if use.kind == "reads")),
        )
        for split in sorted(plan.splits, key=lambda split: (split.statement.span.file, split.statement.span.start))
    ]
    return results.MpiReport(
        splits=splits,
        arrays=list(_arrays(plan, root)),
        gathers=[_gather(gather, root) for gather in plan.gathers],
        runs=[results.MpiRun(**{name: getattr(one, name) for name in results.MpiRun.model_fields}) for one in counts],
    )


def blockage(facts: LoopFacts, why_refused: str, program: t.Program, root: Path) -> str:
    """Why a loop cannot be split, with the accesses that are to blame."""
    reason = facts.blocked or next(iter(facts.reasons), None)
    opening = f"the loop at {_place(facts.loop.span, root)} cannot be split"
    if why_refused or reason is None:
        return f"{opening}: {why_refused or 'it was not selected'}"
    texts = (" ".join(program.files[span.file].text(span).split()) for span in reason.accesses)
    accesses = ", ".join(f"`{text}` (line {span.line})" for text, span in zip(texts, reason.accesses, strict=True))
    return f"{opening}: {reason.message}" + f"; the accesses are {accesses}" * bool(accesses)
