"""The files of a program joined into one tree."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from portwright.front.mixing import kept_apart, may_call_back, may_share_variables
from portwright.ir import tree as t
from portwright.ir.walk import loops_in, walk

UNINSTANTIATED = ":template"  # ends the key of a function that stands for a template's unused loops


@dataclass(frozen=True)
class Part:
    """One or more parsed files, and what they say about the others.

    `addressed`: functions whose address they take. `missing`: those they use, lack, and the system does not supply.
    `included`: the headers that they read.
    """

    program: t.Program
    addressed: frozenset[str] = frozenset()
    missing: frozenset[str] = frozenset()
    included: tuple[str, ...] = ()


def fortran_part(program: t.Program) -> Part:
    bodies = (statement for function in program.functions for statement in function.body)
    return Part(program, missing=frozenset(node.key for node in walk(*bodies) if isinstance(node, t.Call)))


def clashes(parts: Sequence[Part]) -> list[frozenset[str]]:
    """For each part, the functions that it defines and another defines elsewhere, as in a folder of programs."""
    places = defaultdict(set)
    for part in parts:
        for function in part.program.functions:
            places[function.key].add((function.span.file, function.span.start))
    return [frozenset(f.key for f in part.program.functions if len(places[f.key]) > 1) for part in parts]


def link(parts: Sequence[Part], *, complete: bool) -> t.Program:
    """`complete` says that no file was left out."""
    programs = [part.program for part in parts]
    addressed = {key for part in parts for key in part.addressed}
    defined = {function.key for program in programs for function in program.functions}
    addressed |= {key for program in programs for key in program.addressed_outside & defined}
    functions: dict[str, t.Function] = {}
    statics: dict[t.Var, t.Declare] = {}
    records: dict[str, tuple[tuple[str, t.Type], ...]] = {}
    for program in programs:
        for function in program.functions:
            if function.key not in functions:
                taken = function.key in addressed and not function.address_taken
                functions[function.key] = replace(function, address_taken=True) if taken else function
        for declare in program.statics:
            if declare.var not in statics or statics[declare.var].value is None:
                statics[declare.var] = declare
        for key, fields in program.records.items():
            records[key] = records.get(key) or fields
    mains = sum(function.is_main for function in functions.values())
    whole = complete and mains == 1 and all(part.missing <= defined for part in parts)
    return t.Program(
        tuple(_without_redundant_templates(list(kept_apart(functions).values()))),
        {path: file for program in reversed(programs) for path, file in program.files.items()},
        tuple(statics.values()),
        records,
        closed=whole and not (may_share_variables(functions) or may_call_back(functions)),
        strict_aliasing=all(program.strict_aliasing for program in programs),
        inactive={path: branches for program in programs for path, branches in program.inactive.items()},
        without_assertions=frozenset().union(*(program.without_assertions for program in programs)),
        addressed_outside=frozenset(key for key in addressed - defined if key.isidentifier() and "_Z" not in key[:3]),
    )


def _without_redundant_templates(functions: list[t.Function]) -> list[t.Function]:
    """One file may instantiate a template that another only includes."""
    files = {function.span.file for function in functions if function.key.endswith(UNINSTANTIATED)}
    real = [f for f in functions if f.span.file in files and not f.key.endswith(UNINSTANTIATED)]
    known = {loop.id for function in real for loop in loops_in(*function.body)}
    return [
        function
        for function in functions
        if not function.key.endswith(UNINSTANTIATED) or any(loop.id not in known for loop in loops_in(*function.body))
    ]
