"""What a piece of device code can come to run, judged by the names in it.

Names are followed through every macro and declaration that bears them, so the answer holds for each instantiation of
a template, and for each branch of `#if`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from portwright.ir.device import DeviceCode, File, Function, Node, Variable
from portwright.plan.threads import names

_CALLED = re.compile(r"\s*(<[^;(){}]*>)?\s*\(")


def _closure(words: Iterable[str], *graphs: Mapping[str, frozenset[str]]) -> set[str]:
    found = set(words)
    pending = list(found)
    while pending:
        word = pending.pop()
        for graph in graphs:
            new = graph.get(word, frozenset()) - found
            found |= new
            pending += new
    return found


class Reach:
    def __init__(self, code: DeviceCode) -> None:
        self.code = code
        self.functions: defaultdict[str, list[Function]] = defaultdict(list)
        for function in code.functions:
            if not function.kernel:
                self.functions[function.name].append(function)
        self._groups = any("cooperative_groups" in file.text for file in code.files.values())
        self._waiting: dict[str, bool] = {}

    def written(self, file: File, start: int, end: int, without: Iterable[tuple[int, int]] = ()) -> set[str]:
        """The names in a range, with those that its macros expand to."""
        holes = [(low, high) for low, high in without if low < end and high > start]
        found = file.words_in(start, end)
        return _closure((w for at, w in found if not any(low <= at < high for low, high in holes)), self.code.macros)

    def through(self, words: Iterable[str]) -> set[str]:
        """The names in all that `words` refer to."""
        code = self.code
        return _closure((name for word in words for name in code.mentions.get(word, ())), code.macros, code.mentions)

    def reached(self, function: Function) -> set[str]:
        words = self.written(function.file, function.start, function.body.end)
        words -= {function.name, *function.own_names}
        return words | self.through(words)

    def callees(self, words: Iterable[str]) -> list[Function]:
        return [function for word in words for function in self.functions.get(word, ())]

    def unnamed(self, function: Function) -> set[str]:
        """The names in code that `function` may run through a type argument, a pointer or an operator."""
        code = self.code
        nodes = [node for each in (function, *self.callees(self.reached(function))) for node in each.body.walk()]
        roots = set(code.unnamed)
        if any(node.kind == "indirect" for node in nodes):
            roots |= self._addressed
        if any(node.shape == "dependent" for node in nodes):
            roots |= code.classes
        return _closure(roots, code.macros, code.mentions)

    @cached_property
    def _addressed(self) -> set[str]:
        return {
            word
            for file in self.code.files.values()
            for at, word in file.words
            if word in self.functions and not _CALLED.match(file.text, at + len(word))
        }

    def waits_in(self, words: Iterable[str]) -> list[str]:
        return sorted(w for w in words if names.WAITS.fullmatch(w) or (self._groups and names.GROUP_WAITS.fullmatch(w)))

    def is_waiting(self, name: str) -> bool:
        """Whether a thread may wait for others in a function of the user's with this name."""
        if name not in self._waiting:
            self._waiting[name] = name in self.functions and bool(self.waits_in(self.through([name])))
        return self._waiting[name]

    def is_barrier(self, statement: Node) -> bool:
        call = statement.children[0] if statement.kind == "evaluate" else None
        if call is None or not statement.exact or call.kind not in ("call", "method"):
            return False
        if call.name == "sync" and self._groups and len(call.children) == 1:
            return _names_block(call.children[0]) or is_tile(call.children[0].variable)
        plain = all(node.kind in ("literal", "name") for child in call.children for node in child.walk())
        return call.kind == "call" and call.name in names.BARRIERS and plain

    def is_collective(self, node: Node) -> bool:
        by_name = node.kind == "call" and (node.name in names.COLLECTIVES or self.is_waiting(node.name))
        return by_name or self.is_tile_operation(node)

    def is_tile_operation(self, node: Node) -> bool:
        """The tile is its first child, and the operand its second."""
        known = node.name in names.TILE_SHUFFLES or node.name in names.TILE_VOTES
        ours = node.kind == "method" or (node.kind == "call" and node.name not in self.functions)
        return known and ours and len(node.children) > 1 and is_tile(node.children[0].variable)


def is_tile(variable: Variable | None) -> bool:
    """Whether it is declared as `tiled_partition<N>` of the whole block."""
    value = variable.value if variable and not variable.reference else None
    while value and value.kind == "method" and value.name == "thread_block_tile" and len(value.children) == 1:
        value = value.children[0]
    if value is None or value.kind != "call" or value.name != "tiled_partition":
        return False
    return len(value.children) == 1 and _names_block(value.children[0])


def _names_block(node: Node) -> bool:
    if variable := node.variable:
        spelled = re.search(r"\bthread_block\b", variable.type_text)
        return bool(spelled or (variable.value and is_whole_block(variable.value)))
    return is_whole_block(node)


def is_whole_block(node: Node) -> bool:
    """Whether this is `this_thread_block()`, or a copy of it."""
    while node.kind == "method" and node.name == "thread_block" and len(node.children) == 1:
        node = node.children[0]
    return node.kind == "call" and node.name == "this_thread_block"
