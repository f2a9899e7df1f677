"""Device code as it is written: templates are not instantiated, and each node knows its text.

Offsets count bytes. Text is decoded as Latin-1, so that they count its characters too.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

Shape = Literal["int", "unsigned", "scalar", "pointer", "array", "object", "dependent"]
"""`int` and `unsigned` are exactly those types; `dependent` is one that a template's arguments decide."""

Storage = Literal["local", "parameter", "shared", "static", "builtin"]

Kind = (
    Literal["block", "if", "for", "while", "do", "switch", "return", "break", "continue", "goto", "label", "empty"]
    | Literal["declaration", "declarator", "evaluate", "macro", "statement"]
    | Literal["literal", "name", "this", "member", "subscript", "unary", "step", "binary", "assign", "select", "cast"]
    | Literal["call", "method", "indirect", "list", "lambda", "expression"]
)
LOOPS = frozenset({"for", "while", "do"})


@dataclass(eq=False)
class Variable:
    """`shape` is that of the object, for a reference too. `type_text` is the type as written; empty if a macro hides
    it, or if it has a destructor. A `constant` one cannot be assigned to."""

    name: str
    shape: Shape
    storage: Storage
    constant: bool = False
    reference: bool = False
    type_text: str = ""
    declarator: Node | None = None
    value: Node | None = None


@dataclass(eq=False)
class Node:
    """Parentheses and implicit conversions are left out. The text of an `exact` node may be copied or replaced.

    `name` is an operator, a member or a callee. A `call` is to a plain function, and its children are the arguments.
    A `method` is a member function, a constructor or an operator. The compiler has shown that a `read_only` node
    is not changed where it stands. `parts` names the children of a statement that can be taken apart: `init`,
    `condition`, `increment`, `body`, `otherwise`. The type of a `declarator` stands in `specifiers`.
    """

    kind: Kind
    start: int
    end: int
    exact: bool
    children: list[Node] = field(default_factory=list)
    name: str = ""
    shape: Shape = "object"
    variable: Variable | None = None
    read_only: bool = False
    volatile: bool = False
    number: int | None = None
    parts: dict[str, Node] = field(default_factory=dict)
    header_end: int = 0
    specifiers: str = ""
    parent: Node | None = None

    def walk(self) -> Iterator[Node]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.children))

    def ancestors(self) -> Iterator[Node]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def holds(self, other: Node) -> bool:
        return other is self or self in other.ancestors()

    def variables(self) -> set[Variable]:
        return {node.variable for node in self.walk() if node.variable}


@dataclass(eq=False)
class File:
    """`skipped` has the inactive branches of `#if`, each from its directive to the one that ends it."""

    path: str
    text: str
    words: list[tuple[int, str]]
    skipped: list[tuple[int, int]] = field(default_factory=list)

    def line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def words_in(self, start: int, end: int) -> list[tuple[int, str]]:
        """Each identifier with its offset."""
        return self.words[bisect_left(self.words, (start, "")) : bisect_left(self.words, (end, ""))]


@dataclass(eq=False)
class Function:
    """The specifiers and the result type stand from `head` to `name_at`. It is not `editable` if a macro writes it."""

    name: str
    file: File
    start: int
    head: int
    name_at: int
    body: Node
    parameters: list[Variable]
    kernel: bool
    member: bool
    returns_value: bool
    editable: bool

    @cached_property
    def own_names(self) -> set[str]:
        """Those that stand for nothing but its own variables."""
        nodes = list(self.body.walk())
        variables = {*self.parameters, *(node.variable for node in nodes if node.variable)}
        inner = {each.name for each in variables if each.declarator and self.start <= each.declarator.start}
        outer = {each.name for each in variables if not each.declarator}
        types = {word for each in variables for word in re.findall(r"\w+", each.type_text)}
        return inner - outer - types - {node.name for node in nodes if node.kind in ("call", "method", "member")}

    @property
    def line(self) -> int:
        return self.file.line(self.name_at)


@dataclass(frozen=True)
class DeviceCode:
    """`mentions` gives the identifiers in each device function, class, type name and variable, by its name.

    `unnamed` has the identifiers in code that runs without being named: operators, and lambdas made on the host.
    `varied` has the functions that are compiled more than once, with different branches of an `#if` in them.
    """

    functions: list[Function]
    files: Mapping[str, File]
    macros: Mapping[str, frozenset[str]]
    mentions: Mapping[str, frozenset[str]]
    classes: frozenset[str]
    unnamed: frozenset[str]
    varied: frozenset[Function] = frozenset()
