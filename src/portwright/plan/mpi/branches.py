"""The `#if` branches that were off, and that a port would get wrong if they were switched on."""

import re
from collections.abc import Iterator

from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.plan.mpi.model import Decomposition
from portwright.plan.mpi.scene import Scene
from portwright.source.files import Span, decode

_OUTSIDE = """fopen freopen fstream ifstream ofstream remove rename system stdin cin scanf getchar open
srand srandom srand48 random_device random_seed random_init"""
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|.)*)", re.MULTILINE)
_DEFINITION = re.compile(r"(?:\b(?:void|int|double|float|bool)\s+(?=\w+\s*\([^;{}]*\)\s*\{)|\bsubroutine[ \t]+)(\w+)")
_PROSE = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\n])*"', re.DOTALL)


def unchecked(scene: Scene, plan: Decomposition) -> Iterator[tuple[t.Function, Span]]:
    """Switched on, each would read what its rank does not hold, or use a file or seed on every rank."""
    loops = [split.statement.span for split in plan.splits if split.facts]
    branches = [
        (function, mark.span)
        for function in scene.live_functions()
        for mark in function.marks
        if mark.kind == "inactive" and scene.editable(function, None)
        if not any(loop.contains(mark.span) for loop in loops)
    ]
    names = _unsafe_names(scene) if branches else set()
    for function, span in branches:
        if names & _words(scene.program.files[span.file].text(span)):
            yield function, span


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", _PROSE.sub(" ", text).lower()))


def _unsafe_names(scene: Scene) -> set[str]:
    """A function that only such a branch calls has been given no gathers, and may itself be switched off."""
    program, live = scene.program, scene.live_functions()
    own = [one for one in program.functions if not one.library and one.span.file in program.files]
    names = {*_OUTSIDE.split(), *(_short_name(one) for one in own if any(map(scene.touched_by, one.body)))}
    shared = (node for one in (*live, *own) for node in walk(*one.body) if isinstance(node, t.Ref | t.Member))
    for node in (node for node in shared if scene.objects.of_numbers(node) in scene.distributed):
        names.add((node.var.name if isinstance(node, t.Ref) else node.name).lower())
    texts = [decode(program.files[name].data).lower() for name in {one.span.file for one in own}]
    names |= {name for text in texts for name in _DEFINITION.findall(text)} - set(map(_short_name, program.functions))
    bodies = [(name, _words(body)) for text in texts for name, body in _MACRO.findall(text)]
    bodies += [
        (_short_name(one), _words(program.files[one.span.file].text(one.span))) for one in own if one not in live
    ]
    while more := {name for name, words in bodies if name not in names and words & names}:
        names |= more
    return names


def _short_name(function: t.Function) -> str:
    return function.name.rpartition("::")[2].lower()
