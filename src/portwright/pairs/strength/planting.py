"""Where in a port faults can go, and a seeded choice among them."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from portwright.ir import tree as t
from portwright.ir.directives import parse_directive
from portwright.ir.walk import children, walk
from portwright.pairs.strength.directives import directive_faults
from portwright.pairs.strength.fault import Fault, Kind
from portwright.pairs.strength.statements import bit_faults, bound_faults, index_faults
from portwright.source.files import SourceFile, Span


def faults_in(program: t.Program, changed: Mapping[str, Collection[int]], seed: int) -> list[Fault]:
    """Every fault, in an order of which any first part has a fair share of each kind.

    `changed` has lines by absolute path. Faults go into each loop nest that holds such a line or stands under one,
    and into the functions that those nests call. Only the files in `changed` are edited.
    """
    chance = random.Random(seed)
    functions = {function.key: function for function in program.functions if function.span.file in changed}
    found: list[Fault] = []
    called: list[t.Function] = []
    for function in functions.values():
        site = _Site(function, program.files[function.span.file], chance)
        roots = list(site.changed_statements(function.body, changed[function.span.file]))
        found += site.faults(roots, changed[function.span.file])
        called += _callees([root for root in roots if isinstance(root, t.Loop | t.While)], functions)
    for function in called:
        called += [callee for callee in _callees(function.body, functions) if callee not in called]
    for function in dict.fromkeys(called):
        found += _Site(function, program.files[function.span.file], chance).faults(function.body, ())
    # A template's instantiations, and a callee that also changed, give the same edit twice.
    unique = list({fault.edits: fault for fault in found}.values())
    chance.shuffle(unique)
    by_kind = [[fault for fault in unique if fault.kind is kind] for kind in Kind]
    return [fault for fault in chain.from_iterable(zip_longest(*by_kind)) if fault]


def _callees(statements: Sequence[t.Stmt], functions: Mapping[str, t.Function]) -> list[t.Function]:
    keys = dict.fromkeys(node.key for node in walk(*statements) if isinstance(node, t.Call))
    return [functions[key] for key in keys if key in functions]


def _nested(statement: t.Stmt) -> list[t.Stmt]:
    return [child for child in children(statement) if isinstance(child, t.Stmt)]


class _Site:
    def __init__(self, function: t.Function, file: SourceFile, chance: random.Random) -> None:
        self.function, self.file, self.chance = function, file, chance
        self.directives = [d for d in map(parse_directive, function.marks) if d and d.span.file == file.path]
        notes = (mark for mark in function.marks if mark.kind == "portwright" and mark.covers)
        self.fallbacks = [mark.covers for mark in notes if "fallback" in mark.text]

    def _touches(self, span: Span, lines: Collection[int]) -> bool:
        last = span.line + self.file.data.count(b"\n", span.start, span.end - 1)
        return span.file == self.file.path and any(line in lines for line in range(span.line, last + 1))

    def changed_statements(self, body: Sequence[t.Stmt], lines: Collection[int]) -> Iterator[t.Stmt]:
        covered = [d.mark.covers for d in self.directives if d.mark.covers and self._touches(d.span, lines)]
        for statement in body:
            if any(span.contains(statement.span) for span in covered):
                yield statement
            elif self._touches(statement.span, lines):
                inner = [] if isinstance(statement, t.Loop | t.While) else _nested(statement)
                yield from self.changed_statements(inner, lines) if inner else [statement]

    def faults(self, roots: Sequence[t.Stmt], lines: Collection[int]) -> Iterator[Fault]:
        for number, directive in enumerate(self.directives):
            if self._touches(directive.span, lines) or any(root.span.contains(directive.span) for root in roots):
                yield from directive_faults(directive, self.directives[number + 1 :], self.function, self.file)
        for root in roots:
            yield from self._in_statement(root, [], conditional=False)

    def _in_statement(self, statement: t.Stmt, around: list[t.Loop], *, conditional: bool) -> Iterator[Fault]:
        """A `conditional` statement may be passed over in its loop's first iteration."""
        span = statement.span
        if span.file != self.file.path or any(one and one.contains(span) for one in self.fallbacks):
            return
        match statement:
            case t.Loop():
                yield from bound_faults(statement, self.file)
                around, conditional = [*around, statement], False
            case t.If() | t.Switch() | t.While():
                conditional = True
            case t.Eval(expr=t.Assign() as assign):
                yield from index_faults(statement, around, self.file)
                if not any("atomic" in d.names and d.mark.covers == span for d in self.directives):
                    loop = around[-1] if around and not conditional and around[-1].form == "plain" else None
                    yield from bit_faults(statement, assign, loop, self.file, self.chance)
            case t.Declare(value=t.Expr()):
                yield from index_faults(statement, around, self.file)
        for inner in _nested(statement):
            yield from self._in_statement(inner, around, conditional=conditional)
