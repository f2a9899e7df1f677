"""Answers that are compared with a label: a choice, a directive, or a list of MPI calls."""

from collections.abc import Sequence
from typing import NamedTuple

from portwright.engines.model.mpi_calls import read_calls
from portwright.ir.directives import OPERATORS, Directive, split
from portwright.lab.evaluation.reading import read_directive, read_label
from portwright.lab.evaluation.samples import PASSED, Answer, Sample, Score, once

_NEAR = 2


def score_label(sample: Sample, answer: Answer) -> Score:
    given, right = read_label(sample, answer.text), read_label(sample, sample.reference)
    values = once(pass_=given == right)
    if sample.kind != "question":
        values["precision"] = (float(given == right == "yes"), float(given == "yes"))
        values["recall"] = (float(given == right == "yes"), float(right == "yes"))
    if given == right:
        return Score(PASSED, values=values, code=given)
    return Score("wrong" if given else "no-answer", f"expected {right}", values, given)


def _clauses(directive: Directive | None, optional: Sequence[str]) -> tuple[set[str], dict[str, str]]:
    if directive is None:
        return set(), {}
    reductions = {
        item.name: OPERATORS.get(clause.modifiers[-1], clause.modifiers[-1]) if clause.modifiers else ""
        for clause in directive.all("reduction")
        for item in clause.items
    }
    return directive.listed("private", "firstprivate", "lastprivate") - set(optional), reductions


def score_directive(sample: Sample, answer: Answer) -> Score:
    directive, expected = read_directive(answer.text), read_directive(sample.reference)
    private, reductions = _clauses(directive, sample.optional)
    due_private, due_reductions = _clauses(expected, sample.optional)
    given, shared = directive is not None, reductions.keys() & due_reductions.keys()
    forks_alike = directive and expected and ("parallel" in directive.names) == ("parallel" in expected.names)
    passed = bool(forks_alike) and (private, reductions) == (due_private, due_reductions)
    values = once(
        pass_=passed,
        private_clause=given and bool(private) == bool(due_private),
        reduction_clause=given and bool(reductions) == bool(due_reductions),
    )
    values["private-variables"] = (len(private & due_private), len(private | due_private))
    values["reduction-variables"] = (len(shared), len(reductions.keys() | due_reductions.keys()))
    values["reduction-operator"] = (sum(reductions[name] == due_reductions[name] for name in shared), len(shared))
    outcome = PASSED if passed else "wrong" if given else "no-answer"
    return Score(
        outcome, "" if passed else f"expected {sample.reference}", values, directive.mark.text if directive else ""
    )


class _Call(NamedTuple):
    line: int
    function: str
    arguments: list[str]


def _calls(text: str) -> list[_Call]:
    parts = ((line, *"".join(call.split()).partition("(")) for line, call in read_calls(text))
    return [_Call(line, name, split(rest[:-1], ",") if rest[:-1] else []) for line, name, _, rest in parts]


def _located(given: Sequence[_Call], due: Sequence[_Call], within: int) -> list[tuple[_Call, _Call]]:
    """Each call is used once. Calls of the same function pair first, and the nearest of those."""
    pairs = (
        (one.function != other.function, abs(one.line - other.line), one.arguments != other.arguments, g, d)
        for g, one in enumerate(given)
        for d, other in enumerate(due)
        if abs(one.line - other.line) <= within
    )
    partners: dict[int, int] = {}
    for *_, g, d in sorted(pairs):
        if g not in partners and d not in partners.values():
            partners[g] = d
    return [(given[g], due[d]) for g, d in partners.items()]


def score_calls(sample: Sample, answer: Answer) -> Score:
    given, due = _calls(answer.text), _calls(sample.reference)
    near = _located(given, due, _NEAR)
    named = [(one, other) for one, other in near if one.function == other.function]
    arguments = sum(a == b for one, other in named for a, b in zip(one.arguments, other.arguments, strict=False))
    passed = sorted(given, key=lambda call: call.line) == due
    values = once(pass_=passed)
    values |= {f"location-{within}": (len(_located(given, due, within)), len(due)) for within in range(_NEAR + 1)}
    values["function"] = (len(named), len(near))
    values["arguments"] = (arguments, sum(len(other.arguments) for _, other in named))
    values["precision"] = (len(named), len(given))
    outcome = PASSED if passed else "wrong" if given else "no-answer"
    return Score(outcome, f"{len(named)} of {len(due)} calls are within {_NEAR} lines of their place", values)
