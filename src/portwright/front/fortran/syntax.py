"""Expressions, parsed by fparser2.

fparser2 takes milliseconds for an expression and keeps no columns. So it is given the expression's shape, with
`v0`, `v1`, ... for the names and literals: shapes repeat, and each placeholder leads back to its place. An operand
with brackets is a placeholder too and is parsed by itself, since fparser2's time is exponential in their depth.
"""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace
from typing import Any

from portwright.front.fortran.clauses import GROUP, NAME, Clause, NotUnderstoodError, outline
from portwright.front.fortran.macros import Piece

_REAL = r"(?:\d+\.(?![a-z]+\.)\d*|\.\d+|\d+(?=[edq][+-]?\d))(?:[edq][+-]?\d+)?(?:_\w+)?"
_PART = rf"[+-]?(?:{_REAL}|\d+(?:_\w+)?|{NAME})"
_TOKEN = re.compile(
    rf'(?P<boz>[bozx]")|(?P<string>(?:\w+_)?")|(?P<name>{NAME})|(?P<real>{_REAL})|(?P<int>\d+(?:_\w+)?)'
    rf"|(?P<logical>\.(?:true|false)\.(?:_\w+)?)|(?P<complex>(?<![\w$)\"])\({_PART},{_PART}\))"
    r"|(?P<sign>(?:(?<=[-+*])|(?<=[^(]/))[-+])|(?P<constructor>\(/|\[)|\.[a-z]+\.|\*\*|//(?!\))|[<>=/]=|."
)
_TYPED = re.compile(rf"({NAME}(?:{GROUP}|\*\d+)?)::")
_COMPONENT = re.compile(f"%{NAME}")
_OPERAND_END = re.compile(r'[\w$)"]')
_OPERATORS = {
    ".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">=", ".xor.": ".neqv.",
}  # fmt: skip
_NEGATE = ".pwneg."


@dataclass(slots=True)
class Leaf:
    """`kind` is name, int, real, complex, logical, string, boz, type (in a constructor) or operand (unparsed)."""

    kind: str
    clause: Clause


@dataclass(slots=True)
class Apply:
    """Subscripts, a substring or a call."""

    base: Syntax
    arguments: list[Syntax]


@dataclass(slots=True)
class Component:
    base: Syntax
    name: Clause


@dataclass(slots=True)
class Operation:
    """`macro` names the macro that expands to these parentheses and all that they hold."""

    operator: str
    operands: list[Syntax]
    macro: str = ""


@dataclass(slots=True)
class Triplet:
    parts: list[Syntax | None]


@dataclass(slots=True)
class Keyword:
    name: str
    value: Syntax


@dataclass(slots=True)
class Constructor:
    items: list[Syntax]


@dataclass(slots=True)
class ImpliedDo:
    items: list[Syntax]
    index: Leaf
    bounds: list[Syntax]


Syntax = Leaf | Apply | Component | Operation | Triplet | Keyword | Constructor | ImpliedDo


def normal_operator(text: str) -> str:
    return _OPERATORS.get(text, text)


def parse(clause: Clause, rule: str = "Expr") -> Syntax:
    """`rule` names a class of fparser2's grammar."""
    shape, leaves = _shape(clause)
    if shape == "v0":
        return leaves[0]
    tree = _parse_shape(rule, shape)
    if tree is None:
        raise clause.unreadable()
    syntax = _convert(tree, leaves)
    if isinstance(syntax, Operation) and syntax.operator == "()":
        macro = clause.statement.symbols.get(clause.start)
        syntax.macro = macro if isinstance(macro, str) else ""
    return syntax


def piece_of(syntax: Syntax) -> Piece | None:
    found = syntax.clause.statement.symbols.get(syntax.clause.start) if isinstance(syntax, Leaf) else None
    return found if isinstance(found, Piece) else None


def loose_macro(operation: Operation) -> str:
    """The macro without brackets whose expansion is just this operation; no neighbour binds a part of it."""
    last: Syntax = operation
    while isinstance(last, Operation):
        last = last.operands[-1]
    if not (piece := piece_of(last)):
        return ""
    waiting: list[Syntax] = [operation]
    found, operators = [], 0
    while waiting and operators <= piece.operators:
        if isinstance(node := waiting.pop(), Operation):
            waiting += reversed(node.operands)
            operators += 1
        else:
            found.append(piece_of(node))
    whole = [replace(piece, rank=rank) for rank in range(piece.numbers)]
    return piece.macro if found == whole and operators == piece.operators else ""


def _closers(text: str) -> dict[int, int]:
    """For each opening bracket, the position after its partner."""
    closers, opened = {}, []
    for found in re.finditer(r"[()]", text):
        if found[0] == "(":
            opened.append(found.start())
        elif opened:
            closers[opened.pop()] = found.end()
    return closers


def _operand_end(text: str, token: re.Match[str], closers: dict[int, int]) -> int:
    """Where the designator, call or parenthesised expression that starts with `token` ends; else where it does."""
    start, end = token.span()
    if token.lastgroup == "name" and text[start - 1 : start] != "%":
        while after := closers.get(end) or ((part := _COMPONENT.match(text, end)) and part.end()):
            end = after
    elif token[0] == "(" and start in closers and not (start and _OPERAND_END.match(text, start - 1)):
        is_implied_do = "," in outline(text[start + 1 : closers[start] - 1])
        end = end if is_implied_do else closers[start]
    return end


def _shape(clause: Clause) -> tuple[str, list[Leaf]]:
    text, position, closers = clause.text, 0, _closers(clause.text)
    pieces: list[str] = []
    leaves: list[Leaf] = []
    while found := _TOKEN.match(text, position):
        kind, position = found.lastgroup, found.end()
        end = _operand_end(text, found, closers) if closers else position
        if end > position and end - found.start() < len(text):
            pieces.append(f"v{len(leaves)}")
            leaves.append(Leaf("operand", clause.cut(found.start(), end)))
            position = end
        elif kind is None:
            pieces.append(normal_operator(found[0]))
        elif kind == "sign":  # `a*-b` is an extension that fparser2 lacks
            pieces.append(f" {_NEGATE} " if found[0] == "-" else "")
        elif kind == "constructor":
            pieces.append(found[0])
            if "::" in text and (typed := _TYPED.match(outline(text[position:]))):
                pieces.append(f"v{len(leaves)}")
                leaves.append(Leaf("type", clause.cut(position, position + typed.end(1))))
                position += typed.end()
                pieces.append("" if text.startswith(("]", "/)"), position) else ",")
        else:
            pieces.append(f"v{len(leaves)}")
            leaves.append(Leaf(kind, clause.cut(found.start(), position)))
    return "".join(pieces), leaves


@functools.cache
def _grammar() -> Any:
    from fparser.two import Fortran2003
    from fparser.two.parser import ParserFactory

    ParserFactory().create(std="f2008")
    return Fortran2003


@functools.lru_cache(maxsize=20_000)
def _parse_shape(rule: str, shape: str) -> Any:
    grammar = _grammar()
    try:
        return getattr(grammar, rule)(shape)
    except RecursionError:
        raise
    except Exception:  # besides its own errors, fparser2 lets assertions and index errors out on odd text
        return None


def _convert(tree: Any, leaves: list[Leaf]) -> Syntax:
    def leaf(name: Any) -> Leaf:
        if not re.fullmatch(r"v\d+", name.string):
            raise leaves[0].clause.unreadable()
        return leaves[int(name.string[1:])]

    def several(node: Any) -> list[Syntax]:
        if node is None:
            return []
        return [one(item) for item in node.items] if type(node).__name__.endswith("_List") else [one(node)]

    def one(node: Any) -> Syntax:
        kind = type(node).__name__
        if not getattr(node, "items", None):
            found = leaf(node)
            return parse(found.clause) if found.kind == "operand" else found
        match kind, node.items:
            case "Part_Ref" | "Structure_Constructor" | "Function_Reference" | "Array_Section" | "Substring", (a, b):
                return Apply(one(a), several(b))
            case "Data_Ref", (first, *parts):
                return functools.reduce(_select, map(one, parts), one(first))
            case "Procedure_Designator" | "Proc_Component_Ref" | "Type_Param_Inquiry", (base, _, name):
                return _select(one(base), one(name))
            case "Subscript_Triplet" | "Substring_Range", parts:
                return Triplet([None if part is None else one(part) for part in (*parts, None)[:3]])
            case "Component_Spec" | "Actual_Arg_Spec", (name, value):
                return Keyword(leaf(name).clause.text, one(value))
            case "Parenthesis", (_, inner, _):
                return Operation("()", [one(inner)])
            case "Array_Constructor", (_, items, _):
                return Constructor(several(items))
            case "Ac_Implied_Do", (items, control):
                return ImpliedDo(several(items), leaf(control.items[0]), [one(bound) for bound in control.items[1]])
            case "Io_Implied_Do", (items, control):
                index, *bounds = control.items
                return ImpliedDo(several(items), leaf(index), [one(bound) for bound in bounds if bound is not None])
            case _, (str(operator), operand):
                return Operation("-" if operator.lower() == _NEGATE else operator.lower(), [one(operand)])
            case _, (left, "**", right) if str(left).lower().startswith(_NEGATE):
                return Operation("-", [Operation("**", [one(left.items[1]), one(right)])])
            case _, (left, str(operator), right):
                return Operation(operator.lower(), [one(left), one(right)])
        raise NotUnderstoodError(f"an expression of the kind {kind}")

    return one(tree)


def _select(base: Syntax, part: Syntax) -> Syntax:
    match part:
        case Leaf():
            return Component(base, part.clause)
        case Apply():
            return Apply(_select(base, part.base), part.arguments)
    raise NotUnderstoodError("a component that is not a name")
