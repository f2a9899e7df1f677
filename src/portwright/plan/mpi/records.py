"""What may happen to a structure or its methods without the tree showing it."""

import re
from collections.abc import Iterator

from portwright.analysis.accessors import class_of
from portwright.analysis.updates import element_type
from portwright.ir import tree as t
from portwright.ir.walk import Node, children, walk
from portwright.source.files import Language

_HARMLESS = ("default values", "a call to std::swap", "a destructor", "the reset of", "a DEALLOCATE")


def _mentions(program: t.Program, pattern: str) -> bool:
    return any(re.search(pattern.encode(), file.data) for file in program.files.values())


def _record_in(type_: t.Type) -> t.Record | None:
    inner = element_type(type_.target if isinstance(type_, t.Pointer) else type_)
    return inner if isinstance(inner, t.Record) else None


def called_unseen(program: t.Program) -> set[t.Function]:
    """Library templates call operators, constructors and lambdas without a call that the tree shows.

    They call no element accessor of a class that they are never given.
    """
    opaque = [n for f in program.functions for n in walk(*f.body) if isinstance(n, t.Opaque)]
    parts = (part for node in opaque if not node.reason.startswith(_HARMLESS) for part in (*node.reads, *node.writes))
    given = {record.key for part in parts if (record := _record_in(part.type))}
    direct = not _mentions(program, r"\bvirtual\b|&\s*\w+::operator")

    def is_unseen(function: t.Function) -> bool:
        if function.language is not Language.CPP:
            return function.address_taken
        name = function.name.rpartition("::")[2]
        if name in ("operator()", "operator[]") and direct and not function.host and class_of(function):
            return class_of(function) in given
        return (
            function.address_taken or bool(function.host) or name.startswith(("operator", "~")) or constructs(function)
        )

    return set(filter(is_unseen, program.functions))


def constructs(function: t.Function) -> bool:
    name, owner = (text.rpartition("::")[2].partition("<")[0] for text in (function.name, function.module))
    return function.language is Language.CPP and name == owner and bool(class_of(function))


def copied_by(program: t.Program, function: t.Function, node: Node) -> Iterator[t.Record]:
    """The structures that this node uses as whole values, and so may copy with the arrays that they own."""
    match node:
        case t.Member() | t.AddressOf() | t.Index() | t.Eval() | t.Intrinsic(name="size" | "allocated" | "sizeof"):
            return
        case t.Call() if function.language is Language.FORTRAN and not _record_in(node.type):
            return
        case t.Opaque(reason="an ALLOCATE statement"):
            parts: tuple[Node, ...] = node.reads
        case t.Opaque(reason="a call to std::swap") if record := _record_in(node.reads[0].type):
            # A class with a destructor or a copy constructor of its own is not moved.
            name = re.escape(record.spelling.rpartition("::")[2].partition("<")[0].split()[-1])
            parts = node.reads if _mentions(program, rf"~\s*{name}\b|\b{name}\s*\(\s*(const\s+)?{name}\b") else ()
        case t.Opaque() if node.reason.startswith(_HARMLESS):
            return
        case _:
            parts = children(node)
    values = (part.type for part in parts if isinstance(part, t.Expr) and not isinstance(part.type, t.Pointer))
    yield from filter(None, map(_record_in, values))


def has_default_value(program: t.Program, member: str) -> bool:
    """Whether a vector of this name may get its elements where it is declared."""
    return _mentions(program, rf"[>\w]\s+{re.escape(member)}\s*(=\s*(std::|\{{|[A-Z])|\{{)")
