"""Which names may mean the same array, anywhere in the program, and where each such array comes to be.

Whatever one pointer or Fortran argument may lead to is one class, whatever the order of statements. A class can be
distributed only if every array in it has a known birth and none reaches code that is not visible.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

from portwright.analysis.aliases import share_storage
from portwright.analysis.library import behaviour_of
from portwright.analysis.points_to import is_null, uncast
from portwright.analysis.trace import Field, Owned, Place, Sub, Through
from portwright.analysis.updates import element_type
from portwright.ir import tree as t
from portwright.ir.places import is_place
from portwright.ir.sizes import constant_value
from portwright.ir.walk import Node, children
from portwright.plan.mpi import records
from portwright.plan.mpi.model import Birth
from portwright.plan.mpi.shapes import (
    holds_vectors,
    is_contiguous,
    is_search,
    is_swap,
    is_table,
    is_vector,
    leads_elsewhere,
)
from portwright.source.files import Language

ALLOCATORS = frozenset({"malloc", "calloc", "aligned_alloc", "posix_memalign", "operator new"})


@dataclass(eq=False)
class Cell:
    """A class of arrays or variables. `target` is what pointers or vectors stored in it lead to.

    With a `doubt` it cannot be distributed. With a `leak`, nor can anything that it leads to.
    """

    parent: Cell | None = None
    target: Cell | None = None
    doubt: str = ""
    leak: str = ""
    births: list[Birth] = field(default_factory=list)

    @property
    def root(self) -> Cell:
        cell = self
        while cell.parent:
            cell.parent = cell.parent.parent or cell.parent
            cell = cell.parent
        return cell

    @property
    def inner(self) -> Cell:
        root = self.root
        root.target = root.target or Cell(doubt=root.leak, leak=root.leak)
        return root.target.root

    def join(self, other: Cell) -> Cell:
        a, b = self.root, other.root
        if a is not b:
            b.parent = a
            a.doubt, a.leak, a.births = a.doubt or b.doubt, a.leak or b.leak, a.births + b.births
            if a.target and b.target:
                a.target.join(b.target)
            a.root.target = a.root.target or a.target or b.target
        return a.root

    def doubted(self, why: str, *, leaks: bool = False) -> Cell:
        root = self.root
        root.doubt = root.doubt or why
        root.leak = root.leak or why * leaks
        return root


def with_statements(function: t.Function) -> Iterator[tuple[t.Stmt, Node]]:
    """Each node, with the innermost statement that holds it and has text of its own."""
    stack: list[tuple[t.Stmt, Node]] = [(statement, statement) for statement in reversed(function.body)]
    while stack:
        statement, node = stack.pop()
        if isinstance(node, t.Stmt) and (node.span.exact or not isinstance(statement, t.Block)):
            statement = node
        yield statement, node
        stack += [(statement, child) for child in reversed(children(node))]


class Objects:
    def __init__(self, program: t.Program) -> None:
        self._program = program
        self._functions = {function.key: function for function in program.functions}
        self._cells: dict[object, Cell] = {}
        self._variables: dict[t.Var, t.Var] = {}
        self._declared: set[t.Var] = set()
        self.called_unseen = records.called_unseen(program)
        for declare in program.statics:
            self._initialise(declare.var, declare.value)
            if declare.value and isinstance(record := element_type(declare.var.type), t.Record):
                self._doubt_members(record, f"`{declare.var.name}` is made before the program starts", set())
        for function in program.functions:
            if function in self.called_unseen or function.is_main:
                why = f"it is an argument of `{function.name}`, whose callers are not all visible"
                for parameter in function.parameters:
                    own = self._variable(parameter)
                    (own if parameter.by_reference else own.inner).doubted(why, leaks=True)
                self._named(("result", function.key)).doubted(why, leaks=True)
            for statement, node in with_statements(function):
                self._visit(function, statement, node)
                for record in records.copied_by(program, function, node):
                    self._doubt_members(record, f"line {node.span.line} copies the structure that holds it", set())
        self._overlay()
        for var in self._variables.values():
            self._give_birth(var)
        for cell in list(self._cells.values()):
            self._pass_leak_on(cell.root)

    def of_place(self, place: Place) -> Cell | None:
        """None where the trace has lost track of the pointer."""
        if place.root.key.startswith("("):
            return None
        cell = self._variable(place.root)
        for number, step in enumerate(place.steps):
            if isinstance(step, Through | Owned):
                cell = cell.inner
            elif isinstance(step, Field):
                later = next((one for one in place.steps[number + 1 :] if not isinstance(one, Sub)), None)
                if isinstance(later, Through | Owned) or ("component", step.name) in self._cells:
                    cell = self._named(("field", step.name))
        return cell.root

    def of_array(self, expr: t.Expr) -> Cell:
        """The elements of an array, of a vector, or behind a pointer."""
        if isinstance(expr.type, t.Pointer):
            return self._value(expr)
        return self.holding(expr).inner if is_vector(expr.type) else self.holding(expr)

    def of_numbers(self, expr: t.Expr) -> Cell:
        """As `of_array`; for a vector of vectors, the elements of its rows."""
        return self.of_array(expr).inner if is_table(expr.type) else self.of_array(expr)

    def _born(self, subject: t.Expr, function: t.Function | None, statement: t.Stmt | None) -> None:
        """What a constructor's list makes is announced at the start of its body."""
        listed = function and statement and records.constructs(function) and not statement.span.exact
        self.of_numbers(subject).births.append(Birth("first" if listed else "after", subject, function, statement))

    def _doubt_members(self, record: t.Record, why: str, seen: set[str]) -> None:
        for name, member in () if record.key in seen else self._program.records.get(record.key, ()):
            if isinstance(inner := element_type(member), t.Record):
                self._doubt_members(inner, why, seen | {record.key})
            if leads_elsewhere(member) and not isinstance(inner, t.Pointer):
                self._named(("field", name)).doubted(why, leaks=True)

    def holding(self, place: t.Expr) -> Cell:
        match place:
            case t.Ref():
                return self._variable(place.var)
            case t.Member() if leads_elsewhere(place.type) and not isinstance(place.base.type, t.Array):
                return self._field(place)
            case t.Member():
                return self.holding(place.base)
            case t.Index(base=t.Expr(type=t.Pointer()) as pointer) | t.Deref(pointer=pointer):
                return self._value(pointer)
            case t.Index():
                return self.of_array(place.base)
        return self._named(place).doubted("it is a temporary value", leaks=True)

    def _named(self, key: object) -> Cell:
        return self._cells.setdefault(key, Cell()).root

    def _variable(self, var: t.Var) -> Cell:
        self._variables.setdefault(var, var)
        return self._named(var)

    def _field(self, member: t.Member) -> Cell:
        """Pointers in structures are pooled by the field's name, so copying a structure moves none."""
        cell = self._named(("field", member.name))
        if member.overlaps:
            return cell.doubted(f"its address is kept in the union member `{member.name}`", leaks=True)
        if isinstance(member.type, t.Array) and not isinstance(element_type(member.type), t.Pointer):
            if member.type.shape == "allocatable":
                self._named(("component", member.name))
            elif not is_vector(member.type) or (leads_elsewhere(member.type.element) and not is_table(member.type)):
                cell.doubted(f"it is one of the arrays in `{member.name}`", leaks=True)
            elif ("checked", member.name) not in self._cells and self._named(("checked", member.name)):
                why = f"the member `{member.name}` gets its first value where it is declared"
                cell.doubted(why * records.has_default_value(self._program, member.name), leaks=True)
        return cell

    def _value(self, expr: t.Expr) -> Cell:
        match expr:
            case t.AddressOf():
                return self.holding(expr.place)
            case t.Ref() | t.Member() | t.Index() | t.Deref() if is_place(expr):
                return self.holding(expr).inner
            case t.Convert() if isinstance(expr.operand.type, t.Pointer):
                return self._value(expr.operand)
            case t.Binary():
                pointer = expr.right if expr.op == "," or isinstance(expr.right.type, t.Pointer) else expr.left
                return self._value(pointer)
            case t.Select():
                return self._value(expr.then).join(self._value(expr.otherwise))
            case t.Assign():
                return self._value(expr.target)
            case t.Call() if expr.key in self._functions and not self._functions[expr.key].result_var:
                return self._named(("result", expr.key))
            case t.Call() if expr.key not in self._functions:
                return self._named(expr)
            case t.Aggregate():
                for item in expr.items:
                    self._named(expr).join(self._value(item))
                return self._named(expr)
        if is_null(expr):
            return Cell()
        if is_search(expr):
            return self._named(expr)
        return self._named(expr).doubted("its address comes from code that is not followed", leaks=True)

    def _initialise(self, var: t.Var, value: t.Expr | None) -> None:
        cell = self._variable(var)
        if value is not None and isinstance(element_type(var.type), t.Pointer):
            cell.inner.join(self._value(value))
        stack = [value] if value is not None and var.storage is t.Storage.STATIC else []
        while stack:
            node = stack.pop()
            self._visit(None, None, node)
            stack += (child for child in children(node) if isinstance(child, t.Expr))

    def _visit(self, function: t.Function | None, statement: t.Stmt | None, node: Node) -> None:
        match node:
            case t.Ref():
                self._variable(node.var)
            case t.Member() if leads_elsewhere(node.type):
                self.holding(node)
            case t.Declare():
                self._initialise(node.var, node.value)
                self._declared.add(node.var)
                if isinstance(node.var.type, t.Array | t.Record) and node.var.storage is t.Storage.LOCAL:
                    subject = t.Ref(node.var.type, node.var.span, node.var)
                    self.of_numbers(subject).births.append(Birth("after", subject, function, node))
            case t.Assign(target=t.Expr(type=t.Pointer()), op=""):
                self._value(node.target).join(self._value(node.value))
            case t.Assign() if is_vector(node.target.type):
                self._born(node.target, function, statement)
            case t.Jump(value=t.Expr(type=t.Pointer()) as value) if function:
                self._named(("result", function.key)).join(self._value(value))
            case t.Aggregate(type=t.Record() as record):
                self._fill_fields(record, node)
            case t.Convert(type=t.Scalar(kind="int"), operand=t.Expr(type=t.Pointer()) as pointer):
                self._value(pointer).doubted("its address is turned into a number", leaks=True)
            case t.Binary(type=t.Pointer()) if node.op == "-" or (constant_value(node.right) or 0) < 0:
                self._value(node).doubted("a pointer into it is moved back, perhaps to before its start")
            case t.AddressOf() if not is_contiguous(node.place):
                self._value(node).doubted("a pointer is aimed at a section of it that has gaps")
            case t.AddressOf(place=t.Index(subscripts=(offset,))) if (constant_value(offset) or 0) < 0:
                if function and function.language is not Language.FORTRAN:
                    self._value(node).doubted("a pointer into it is moved back, perhaps to before its start")
            case t.Index() | t.Deref():
                self.holding(node)
            case t.Call():
                self._call(function, node)
            case t.Opaque():
                self._opaque(function, statement, node)

    def _fill_fields(self, record: t.Record, value: t.Aggregate) -> None:
        fields = self._program.records.get(record.key, ())
        for number, item in enumerate(value.items):
            if isinstance(element_type(item.type), t.Pointer):
                for name, _ in fields[number : number + 1] if len(fields) == len(value.items) else fields:
                    self._named(("field", name)).inner.join(self._value(item))

    def _call(self, function: t.Function | None, call: t.Call) -> None:
        args = [arg for arg in call.args if arg is not None]
        pointers = [arg for arg in args if isinstance(arg.type, t.Pointer)]
        key = call.key.removeprefix("__builtin_")
        if callee := self._functions.get(call.key):
            for parameter, arg in zip(callee.parameters, call.args, strict=False):
                if arg is not None:
                    self._bind(callee, parameter, arg)
            for arg in filter(None, call.args[len(callee.parameters) :]):
                self._hand_over(arg, f"it is one of the further arguments of `{call.name}`")
        elif call.key in ALLOCATORS:
            made = self._value(args[0]).inner if call.key == "posix_memalign" else self._value(call)
            made.births.append(Birth("call", call, function))
        elif (behaviour := behaviour_of(call)) is None or key in ("realloc", "getline", "strtok", "strtod", "strtol"):
            for arg in args:
                self._hand_over(arg, f"it is handed to `{call.name}`, which is not visible")
            self._named(call).doubted(f"it comes from `{call.name}`", leaks=True)
        elif pointers and behaviour.effect is t.Effect.LISTED:
            self._named(call).join(self._value(pointers[0]))
            if key in ("memcpy", "memmove") and len(pointers) == 2:
                self._value(pointers[0]).inner.join(self._value(pointers[1]).inner)
        else:
            self._named(call).doubted(f"it comes from `{call.name}`", leaks=True)

    def _bind(self, callee: t.Function, parameter: t.Var, arg: t.Expr) -> None:
        own = self._variable(parameter)
        if isinstance(parameter.type, t.Pointer):
            own.inner.join(self._value(arg) if isinstance(arg.type, t.Pointer) else self.holding(arg))
        elif parameter.by_reference and isinstance(parameter.type, t.Array | t.Record):
            own.join(self.holding(arg))
            if not is_contiguous(arg):
                own.doubted(f"a section of it that has gaps is passed to `{callee.name}`")

    def _hand_over(self, arg: t.Expr, why: str) -> None:
        if isinstance(arg.type, t.Pointer):
            self._value(arg).doubted(why, leaks=True)
        elif isinstance(arg.type, t.Array | t.Record) and is_place(arg):
            self.holding(arg).doubted(why, leaks=True)
        self._leak_fields(uncast(arg).type, why, set())

    def _leak_fields(self, type_: t.Type, why: str, seen: set[str]) -> None:
        while isinstance(type_, t.Pointer | t.Array):
            type_ = type_.target if isinstance(type_, t.Pointer) else type_.element
        if isinstance(type_, t.Record) and type_.key not in seen:
            seen.add(type_.key)
            for name, member in self._program.records.get(type_.key, ()):
                self._named(("field", name)).doubted(why, leaks=True)
                self._leak_fields(member, why, seen)

    def _opaque(self, function: t.Function | None, statement: t.Stmt | None, node: t.Opaque) -> None:
        parts = [*node.reads, *node.writes]
        if is_swap(node):
            for part in node.writes:
                self.of_array(part).join(self.of_array(node.writes[0]))
        elif node.effect is t.Effect.UNKNOWN:
            # A destructor of the program's own is among its functions.
            for part in () if node.reason.startswith("a destructor") else parts:
                self._hand_over(part, f"it is handed to {node.reason}, which is not followed")
        elif function and function.language is Language.FORTRAN:
            if node.effect is t.Effect.ALLOCATES and "DEALLOCATE" not in node.reason and "reset" not in node.reason:
                for part in (part for part in node.writes if isinstance(part.type, t.Array | t.Pointer)):
                    self.of_array(part).births.append(Birth("after", part, function, statement))
        else:
            for part in (part for part in node.writes if is_vector(part.type) and not isinstance(statement, t.Jump)):
                self._born(part, function, statement)
            # What it makes or changes may keep any pointer that it was given, and what it returns may be one.
            made = [] if node.type == t.VOID or isinstance(node.type, t.Pointer) else [node]
            kept = any(not isinstance(element_type(one.type), t.Scalar) for one in (*node.writes, *made))
            for part in (part for part in parts if isinstance(element_type(part.type), t.Pointer)):
                if kept and node.effect is not t.Effect.IO:
                    self._hand_over(part, f"its address is kept by {node.reason}")
                elif is_search(node):
                    self._named(node).join(self._value(part))

    def _overlay(self) -> None:
        overlaid = [var for var in self._variables.values() if var.overlay]
        for a, b in combinations(overlaid, 2):
            if share_storage(a, b):
                both = self._variable(a).join(self._variable(b))
                if a.overlay != b.overlay or getattr(a.overlay, "size", None) is None:
                    both.doubted(f"`{a.name}` and `{b.name}` lay its storage out in different ways")

    def _give_birth(self, var: t.Var) -> None:
        """Storage that no statement declares or allocates."""
        subject, kind = t.Ref(var.type, var.span, var), var.type
        if var.by_reference or isinstance(kind, t.Pointer):
            return
        cell = self.of_numbers(subject)
        if (
            isinstance(kind, t.Array)
            and not is_table(kind)
            and (leads_elsewhere if is_vector(kind) else holds_vectors)(kind.element)
        ):
            cell.doubted(f"it is one of the arrays in `{var.name}`", leaks=True)
        if not isinstance(kind, t.Array | t.Record):
            cell.doubted(f"it may be the single variable `{var.name}`")
        elif var.storage is t.Storage.PARAMETER or var.storage is t.Storage.THREAD or var.volatile:
            cell.doubted(f"it may be `{var.name}`, which is passed by value, thread-local or volatile")
        elif var.constant and getattr(kind, "column_major", False):
            cell.doubted(f"it may be the constant `{var.name}`")
        elif getattr(kind, "shape", "") == "allocatable":
            return
        elif var.storage is t.Storage.STATIC:
            cell.births.append(Birth("static", subject))
        elif var not in self._declared:
            cell.births.append(Birth("entry", subject))

    @staticmethod
    def _pass_leak_on(cell: Cell) -> None:
        why, seen = "", set[Cell]()
        while cell not in seen:
            seen.add(cell)
            if why := why or cell.leak:
                cell.doubted(why, leaks=True)
            cell = cell.target.root if cell.target else cell
