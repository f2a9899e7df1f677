"""How a target region gets at the elements of `std::vector`s, whose own pointers lead to host memory."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from portwright.analysis.accessors import class_of
from portwright.analysis.spelling import UnspellableError, display_name
from portwright.analysis.trace import Field, Owned, Sub, Through
from portwright.emit.offload.data import is_vector
from portwright.emit.openmp import headers
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import Node, children, walk
from portwright.plan.device.blocks import is_many, place_of
from portwright.plan.device.model import Block, Kernel
from portwright.plan.device.naming import opened
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE

HEADER = "portwright_offload.h"


def lent_vectors(program: t.Program, kernel: Kernel) -> list[t.Expr]:
    """All the kernel's vectors, if a function that it calls uses any. Raises `UnprintableError`."""
    if not any(isinstance(node, t.Expr) and is_vector(node) for one in kernel.callees for node in walk(*one.body)):
        return []
    blocks = [block for block in kernel.arrays if Owned() in block.steps]
    if kernel.work or any(is_many(block) or block.steps.index(Owned()) < len(block.steps) - 1 for block in blocks):
        raise UnprintableError("a call that uses a vector of vectors, or one that each thread needs a copy of")
    try:
        return [_vector(program, kernel.facts.function, block) for block in blocks]
    except UnspellableError:
        raise UnprintableError("a call that uses a vector which cannot be named here") from None


def _vector(program: t.Program, function: t.Function, block: Block) -> t.Expr:
    expr: t.Expr = t.Ref(block.root.type, NOWHERE, block.root)
    for step in block.steps[:-1]:
        if isinstance(step, Through) and isinstance(expr.type, t.Pointer):
            expr = t.Deref(expr.type.target, NOWHERE, expr)
        elif isinstance(step, Field) and isinstance(record := expr.type, t.Record):
            hidden = step.name in record.hidden and class_of(function) != record.key
            member = t.Member(dict(program.records[record.key])[step.name], NOWHERE, expr, step.name)
            expr = opened(program, function, expr, step.name) if hidden else member
        elif not (isinstance(step, Sub) and isinstance(expr, t.Deref) and step.value and step.value.constant == 0):
            raise UnspellableError
    return expr


class Vectors:
    """The loop itself uses plain pointers, which the device translates. For the functions that it calls, the vectors
    themselves point to the device's memory during the launch. Raises `UnprintableError`."""

    def __init__(self, site: Site, kernel: Kernel) -> None:
        self._site = site
        self._lent = lent_vectors(site.program, kernel)
        self._names: dict[str, str] = {}
        self._own = {private.var for private in kernel.work}
        self.own_names: dict[t.Var, str] = {}
        self.edits: list[Edit] = []
        self.declarations: list[str] = []
        self.clauses: list[str] = []
        waiting: list[Node] = [kernel.loop]
        while waiting:
            waiting += reversed(self._visit(waiting.pop(), kernel))
        self._pointers = [self._pointer(vector) for vector in self._lent]
        self.uses_runtime = bool(self._lent or self.clauses)

    def _visit(self, node: Node, kernel: Kernel) -> list[Node]:
        """Returns the nodes inside it that are still to be seen."""
        site = self._site
        match node:
            case t.Loop(form="range", body=(t.Declare(value=t.Expr() as element), *rest)):
                sequence = next((one.base for one in walk(element) if isinstance(one, t.Index)), None)
                if sequence and (is_vector(sequence) or node is kernel.loop):
                    self._count_through(node, sequence)
                    return list(rest)
            case t.Intrinsic(name="size", args=(t.Expr() as vector, *_)) if is_vector(vector):
                if not site.file.text(node.span).endswith(")"):
                    raise UnprintableError("a vector that is not used by subscripts")
                self._replace(node, self._size(vector))
                return []
            case t.Index(base=t.Index(base=rows) as row) if is_vector(row) and is_vector(rows):
                self._replace(self._subscripted(rows), self._table(rows))
                return [*row.subscripts, *node.subscripts]
            case t.Index(base=vector) if is_vector(vector):
                self._replace(self._subscripted(vector), self._pointer(vector))
                return list(node.subscripts)
            case t.Expr() if is_vector(node) and not self._lent:
                raise UnprintableError("a vector that is used as a whole")
        return list(children(node))

    def _subscripted(self, vector: t.Expr) -> t.Expr:
        if self._site.file.data[vector.span.end :].lstrip()[:1] != b"[":
            raise UnprintableError("a vector that is not used by subscripts")
        return vector

    def _replace(self, expr: t.Expr, name: str) -> None:
        if not expr.span.exact:
            raise UnprintableError("a vector that is named in a macro")
        self.edits.append(Edit(expr.span.file, expr.span.start, expr.span.end, name))

    def _hoisted(self, vector: t.Expr, suffix: str, declaration: str) -> str:
        place = place_of(vector)
        if place is None or None in place.subscripts:
            raise UnprintableError("a vector that is one of many")
        if declaration not in self._names:
            stem = display_name(place).partition("_of(")[0]
            name = self._names[declaration] = self._site.fresh(stem + suffix)
            if place.root in self._own and not suffix:
                self.own_names[place.root] = name
            else:
                self.declarations.append(declaration.replace("@", name))
        return self._names[declaration]

    def _method(self, vector: t.Expr, name: str) -> str:
        return self._site.show(t.Member(t.VOID, NOWHERE, vector, name)) + "()"

    def _pointer(self, vector: t.Expr) -> str:
        return self._hoisted(vector, "", f"auto *@ = {self._method(vector, 'data')};")

    def _size(self, vector: t.Expr) -> str:
        return self._hoisted(vector, "_size", f"const auto @ = {self._method(vector, 'size')};")

    def _table(self, rows: t.Expr) -> str:
        table = self._hoisted(rows, "_rows", f"const auto @ = pw_row_table({self._site.show(rows)});")
        name = self._hoisted(rows, "_row", f"auto *@ = {table}.rows;")
        self.clauses = list(dict.fromkeys((*self.clauses, f"map(to: {name}[0:{table}.count])")))
        return name

    def _count_through(self, loop: t.Loop, sequence: t.Expr) -> None:
        site, header = self._site, loop.header
        if not (match := re.fullmatch(r"for\s*\((.*?[^:]):[^:].*\)", site.file.text(header), re.DOTALL)):
            raise UnprintableError("a range-for that comes from a macro")
        index, vector = site.fresh("k"), is_vector(sequence)
        count = self._size(sequence) if vector else site.show(loop.stop)
        start = self._pointer(sequence) if vector else site.show(sequence)
        text = f"for (long {index} = 0; {index} < {'(long)' * vector}{count}; {index}++)"
        self.edits.append(Edit(header.file, header.start, header.end, text))
        self.edits += headers.at_top_of_body(site, loop, [f"{match[1].strip()} = {start}[{index}];"])

    @contextmanager
    def lent(self, writer: Writer) -> Iterator[None]:
        with ExitStack() as stack:
            if self._lent:
                stack.enter_context(writer.nested("{", "}"))
            for vector, pointer in zip(self._lent, self._pointers, strict=True):
                writer.line(
                    f"const pw_loan {self._site.fresh(pointer + '_loan')}({self._site.show(vector)}, {pointer});"
                )
            yield
