"""The names that a loop takes from its function, other than variables: constants, types and template parameters."""

import re
from collections.abc import Iterable, Iterator, Sequence

from portwright.analysis.usage import blocks_of
from portwright.emit.cuda.arguments import Interface
from portwright.emit.cuda.dialect import words_of
from portwright.emit.cuda.instances import Instances
from portwright.emit.cuda.site import KernelSite
from portwright.emit.cuda.types import Types, innermost, is_complex
from portwright.ir import tree as t
from portwright.ir.outline import Outline
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import Node, walk
from portwright.source.files import Span


def _visible(statements: Sequence[t.Stmt], loop: t.Loop) -> Iterator[t.Declare]:
    for statement in statements:
        if isinstance(statement, t.Declare) and statement.span.end <= loop.span.start:
            yield statement
        elif statement is not loop and statement.span.contains(loop.span):
            yield from (one for block in blocks_of(statement) if loop in walk(*block) for one in _visible(block, loop))


class LocalNames:
    """Raises `UnprintableError`."""

    def __init__(self, site: KernelSite, loop: t.Loop, outline: Outline) -> None:
        self._site, self._loop, function = site, loop, site.region.function
        self._function = function
        self._constants = {one.var.name: one for one in _visible(function.body, loop) if one.var.constant}
        self._statements = [
            span for span in dict.fromkeys(outline.local_types) if function.span.contains(span) and self._is_open(span)
        ]
        local = {*self._constants, *(name for name, _ in function.template_arguments)}
        local |= {name for span in self._statements for name in self._introduced(span)}
        self.instances = Instances(site.program, function, loop)
        self.types = Types(local, function.module != "::".join(function.namespaces), self.instances.generic)

    def _is_open(self, span: Span) -> bool:
        """Whether the loop stands after this statement, in its block."""
        depth = 0
        for word in (
            words_of(self._site.file, span.end, self._loop.span.start) if span.end <= self._loop.span.start else ()
        ):
            depth += (word.text == "{") - (word.text == "}")
            if depth < 0:
                return False
        return span.end <= self._loop.span.start

    def _introduced(self, span: Span) -> set[str]:
        text = self._site.file.text(span)
        found = re.findall(r"(\w+)\s*(?:\[[^]]*\]\s*)*[;,={}]", text) if "namespace" not in text else []
        return set(found)

    def declare(self, code: Iterable[Node], interface: Interface) -> None:
        """Ahead of the kernel's other lines."""
        nodes, site = list(walk(*code)), self._site
        words = {word.text for word in words_of(site.file, self._loop.span.start, self._loop.span.end)}
        self._check_macros(words)
        symbols = {node.name for node in nodes if isinstance(node, t.Symbol)}
        named = {node.var.name for node in nodes if isinstance(node, t.Ref | t.Declare)}
        needed = symbols | (words - named) | set(re.findall(r"\w+", " ".join(interface.prologue)))
        lines: list[str] = []
        items: list[t.Declare | Span] = [*self._constants.values(), *self._statements]
        for item in sorted(items, key=lambda one: -(one.var.span if isinstance(one, t.Declare) else one).start):
            if isinstance(item, Span):
                wanted = "namespace" in site.file.text(item) or self._introduced(item) & needed
                line = site.file.text(item) if wanted else ""
            else:
                taken = any(re.search(rf"\b{item.var.name}$", text) for text in interface.parameters)
                line = self._constant(item, interface) if item.var.name in needed and not taken else ""
            lines[:0] = [line] * bool(line)
            needed |= set(re.findall(r"\w+", line))
        interface.prologue[:0] = [
            *self.instances.definitions(needed),
            *complex_aliases(self.types, nodes, needed),
            *lines,
        ]

    def _check_macros(self, words: set[str]) -> None:
        for mark in self._function.marks:
            defined = (
                re.match(r"\s*#\s*(?:define|undef)\s+(\w+)", self._site.file.text(mark.span))
                if mark.span.file == self._site.file.path
                else None
            )
            if defined and mark.span.start < self._loop.span.end and defined[1] in words:
                raise UnprintableError(f"the macro `{defined[1]}`, which is defined inside its function")

    def _constant(self, declared: t.Declare, interface: Interface) -> str:
        var, value = declared.var, declared.value
        if not (isinstance(var.type, t.Scalar) and var.type.kind in ("int", "bool")):
            return ""
        if value and value.span.exact and not any(isinstance(node, t.Ref | t.Opaque | t.Call) for node in walk(value)):
            return f"{self.types.declare(var.type, var.name, constant=True)} = {self._site.file.text(value.span)};"
        interface.parameters[self.types.declare(var.type, var.name)] = var.name
        return ""


def complex_aliases(types: Types, nodes: list[Node], needed: set[str]) -> Iterator[str]:
    """Give the user's names for `std::complex` to the device's type."""
    kinds = (
        innermost(node.var.type if isinstance(node, t.Declare) else getattr(node, "type", t.VOID)) for node in nodes
    )
    aliases = {kind.spelling: kind for kind in kinds if isinstance(kind, t.Scalar) and is_complex(kind)}
    for name, kind in aliases.items():
        declaration = types.declare(kind, name)
        if name in needed and name != "complex":
            yield f"typedef {declaration};"
    if aliases and "complex" in needed:
        yield "using pw_std::complex;"
