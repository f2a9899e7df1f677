"""Which objects each pointer may point into: one answer for the whole program, whatever the order of statements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from portwright.analysis.library import ALLOCATORS, behaviour_by_name, behaviour_of
from portwright.analysis.trace import Field, Place, Through
from portwright.analysis.updates import element_type
from portwright.analysis.values import layout
from portwright.ir import tree as t
from portwright.ir.places import root_variable
from portwright.ir.walk import Node, walk
from portwright.source.files import Language


class Target(NamedTuple):
    """A variable or an allocation site; `callers` are the calls, innermost first, that returned it as fresh memory.

    Pointers stored in a `field` are pooled by its name, so copying a structure moves none. If it is `pooled`,
    that pool is all that the field can hold, whichever structure it is a field of.
    """

    site: str
    callers: tuple[int, ...] = ()
    field: str = ""
    pooled: bool = False

    @property
    def cell(self) -> str:
        return f".{self.field}" if self.field else self.site


ANYTHING = Target("?")
_ANY_FIELD = ".*"
_STRINGS = "?strings"
_MOST_CALLERS = 4
Targets = set[Target]


def uncast(expr: t.Expr) -> t.Expr:
    while isinstance(expr, t.Convert):
        expr = expr.operand
    return expr


def is_null(expr: t.Expr) -> bool:
    return isinstance(uncast(expr), t.Const) and not getattr(uncast(expr), "value", 1)


def _holds_pointers(type_: t.Type) -> bool:
    return isinstance(element_type(type_), t.Pointer)


def _named(var: t.Var) -> Target:
    """Each procedure may have its own names for the pointers and targets in a COMMON block."""
    shared = var.overlay if var.target or isinstance(var.type, t.Pointer) else None
    return Target(shared.block if shared else var.key)


def _pointee(arg: t.Expr) -> t.Type:
    """What an argument points at, before any cast."""
    return element_type(getattr(uncast(arg).type, "target", t.VOID))


def _stray_cell(pointer: t.Type) -> str:
    """Where pointers of this type go when they are stored at an unknown address."""
    target = element_type(getattr(element_type(pointer), "target", t.VOID))
    return "?void" if isinstance(target, t.Scalar) and target.bits == 8 else f"?{layout(target)}"


class PointsTo:
    """`sources` lists what is assigned to each pointer variable by name; None stands for anything else."""

    def __init__(self, program: t.Program) -> None:
        self._program = program
        self._functions = {function.key: function for function in program.functions}
        self._cells: dict[str, Targets] = {}
        self._grew = True
        self._fresh_results: dict[str, bool] = {}
        self.address_taken: set[t.Var | None] = set()
        self.sources: dict[t.Var, list[t.Expr | None]] = {}
        self._returns: dict[str, list[t.Expr]] = {}
        self._escaped: Targets = set()
        self._structures: Targets = set()
        self._movable = {"vector"}  # the shapes of arrays that can hand their storage to another array
        self._escapes: dict[t.Var, bool] = {}
        nodes: list[tuple[t.Function | None, Node]] = [(None, n) for n in walk(*program.statics) if self._note(None, n)]
        for function in program.functions:
            nodes += [(function, node) for node in walk(*function.body) if self._note(function, node)]
            if self.has_unseen_callers(function):
                for parameter in function.parameters:
                    self._add(parameter.key, {ANYTHING})
        loads_code = any(isinstance(node, t.Call) and node.key in ("dlsym", "dlvsym") for _, node in nodes)
        may_store = any(known is None or known.writes for known in map(behaviour_by_name, program.addressed_outside))
        self._all_code_known = program.closed and not loads_code and not may_store
        # C++ runs instances of templates that the tree lacks.
        only_c = all(function.language is Language.C for function in program.functions)
        self._all_stores_known = self._all_code_known and only_c and program.strict_aliasing
        while self._grew:
            self._grew = False
            for owner, node in nodes:
                self._apply(owner, node)

    def has_unseen_callers(self, function: t.Function) -> bool:
        """Library templates call operators, constructors and lambdas without a call that the tree shows."""
        name = function.name.rpartition("::")[2]
        implicit = name.startswith(("operator", "~")) or name == function.module.rpartition("::")[2].partition("<")[0]
        open_ = function.exported and not self._program.closed
        return open_ or implicit or function.address_taken or function.is_main or bool(function.host)

    def _note(self, function: t.Function | None, node: Node) -> bool:
        """Records what needs no iteration; true if the node moves pointers."""
        match node:
            case t.AddressOf():
                self.address_taken.add(root_variable(node.place))
                if isinstance(node.place, t.Ref):
                    self.sources.setdefault(node.place.var, []).append(None)
            case t.Assign(target=t.Ref(var=t.Var(type=t.Pointer()) as var)):
                self.sources.setdefault(var, []).append(None if node.op else node.value)
                return True
            case t.Declare(value=t.Expr() as value):
                if isinstance(node.var.type, t.Pointer):
                    self.sources.setdefault(node.var, []).append(value)
                return _holds_pointers(node.var.type)
            case t.Call(key="posix_memalign", args=(t.Expr() as first, *_)):
                if isinstance(out := uncast(first), t.AddressOf) and isinstance(out.place, t.Ref):
                    self.sources.setdefault(out.place.var, []).append(node)
                return True
            case t.Jump(value=t.Expr() as value) if function and isinstance(value.type, t.Pointer):
                self._returns.setdefault(function.key, []).append(value)
                return True
            case t.Assign():
                return _holds_pointers(node.target.type)
            case t.Member(overlaps=True) if function and function.language is not Language.FORTRAN:
                return isinstance(element_type(node.type), t.Record)
            case t.Opaque(effect=t.Effect.ALLOCATES) if {*node.reads} & {*node.writes}:  # MOVE_ALLOC
                self._movable.add("allocatable")
            case t.Convert(type=t.Scalar(kind="int")):
                return isinstance(node.operand.type, t.Pointer)
        return isinstance(node, t.Call | t.Opaque | t.Aggregate)

    def is_fresh(self, expr: t.Expr) -> bool:
        """Whether this is null or memory allocated during this call of its function."""
        expr = uncast(expr)
        if isinstance(expr, t.Ref):
            return self.holds_fresh_memory(expr.var)
        if not isinstance(expr, t.Call):
            return is_null(expr)
        if expr.key not in self._functions:
            return expr.key in ALLOCATORS or expr.key == "posix_memalign"
        if expr.key not in self._fresh_results:
            self._fresh_results[expr.key] = False
            returned = self._returns.get(expr.key, [])
            self._fresh_results[expr.key] = bool(returned) and all(map(self.is_fresh, returned))
        return self._fresh_results[expr.key]

    def holds_fresh_memory(self, var: t.Var) -> bool:
        sources = self.sources.get(var, [])
        aligned = sum(isinstance(source, t.Call) and source.key == "posix_memalign" for source in sources)
        if var.storage is not t.Storage.LOCAL or not sources or sources.count(None) > aligned:
            return False
        return all(not isinstance(uncast(s), t.Ref) and self.is_fresh(s) for s in sources if s is not None)

    def _add(self, cell: str, targets: Iterable[Target]) -> None:
        known = self._cells.setdefault(cell, set())
        size = len(known)
        known.update(targets)
        self._grew |= len(known) > size

    def _store(self, holders: Targets, targets: Targets, type_: t.Type = t.VOID) -> None:
        for holder in holders:
            self._add(_stray_cell(type_) if holder == ANYTHING else holder.cell, targets)

    def _assign(self, holders: Targets, targets: Targets, type_: t.Type) -> None:
        self._store(holders, targets, type_)
        if holders & self._structures:  # through a cast, so into a field that is not named
            self._add(_ANY_FIELD, targets)

    def _apply(self, function: t.Function | None, node: Node) -> None:
        match node:
            case t.Assign():
                self._assign(self._holders(node.target), self._value(node.value) if not node.op else set(), node.type)
            case t.Member():  # of a union, whose other members name the same pointers differently
                self._spoil(set(), node.type)
            case t.Declare(value=t.Expr() as value):
                self._add(node.var.key, self._value(value))
            case t.Jump(value=t.Expr() as value) if function:
                self._add(f"result of {function.key}", self._value(value))
            case t.Aggregate() if isinstance(element_type(node.type), t.Record):
                for cell, item in zip(self._cells_set_by(node), node.items, strict=True):
                    self._add(cell, self._value(item) if _holds_pointers(item.type) else ())
            case t.Call():
                self._call(node)
            case t.Convert():
                self._escaped |= self._value(node.operand)
            case t.Opaque():
                self._opaque(function, node)

    def _opaque(self, function: t.Function | None, node: t.Opaque) -> None:
        shown = node.delegates and self._all_code_known
        for place in node.writes:
            pointer = place.pointer if isinstance(place, t.Deref) else place
            if node.effect is t.Effect.ALLOCATES and function and function.language == "fortran":
                self._store(self._holders(pointer), {Target(f"heap {id(place)}")})
            else:
                self._spoil(self._holders(place), place.type, shown=shown)
        for part in node.reads:
            self._hand_over(part, spoils=node.effect is t.Effect.UNKNOWN, shown=shown)
        given = any(isinstance(part.type, t.Pointer) for part in node.reads)
        if isinstance(element_type(node.type), t.Record) and (given or node.effect is t.Effect.UNKNOWN):
            self._spoil(set(), node.type, shown=shown)
        if isinstance(node.type, t.Pointer):  # `({ ...; p; })` yields what one of its statements evaluates
            for statement in (inner for inner in walk(*node.body) if isinstance(inner, t.Eval)):
                self._hand_over(statement.expr, spoils=False)

    def _cells_set_by(self, values: t.Aggregate) -> list[str]:
        """Items go with fields by position only in a plain list that gives them all, with their own braces."""
        if not isinstance(record := values.type, t.Record):
            return [_ANY_FIELD] * len(values.items)
        fields, file = self._program.records.get(record.key, ()), self._program.files.get(values.span.file)
        text = file.text(values.span) if file and values.span.exact and not record.union else ""
        alike = [type(kind) for _, kind in fields] == [type(item.type) for item in values.items]
        if alike and text.startswith("{") and "=" not in text and ":" not in text and "#" not in text:
            return [f".{name}" for name, _ in fields]
        return [_ANY_FIELD] * len(values.items)

    def _call(self, call: t.Call) -> None:
        callee = self._functions.get(call.key)
        args = [arg for arg in call.args if arg is not None]
        if callee is not None:
            for parameter, arg in zip(callee.parameters, call.args, strict=False):
                if arg is not None and parameter.by_reference and isinstance(parameter.type, t.Pointer):
                    self._spoil(self._holders(arg), arg.type)
                elif arg is not None and _holds_pointers(parameter.type):
                    self._add(parameter.key, self._value(arg))
            args = args[len(callee.parameters) :]
        elif call.key == "posix_memalign":
            return self._store(self._value(args[0]), {Target(f"heap {id(call)}")})
        elif call.key.removeprefix("__builtin_") in ("memcpy", "memmove"):
            return self._copy_bytes(args[0], args[1])
        elif call.key in ("read", "fread"):
            for arg in args[:2]:
                self._spoil(self._value(arg), _pointee(arg))
            return None
        elif behaviour_of(call) is not None and not call.key.startswith(("strto", "getline")):
            return None
        elif isinstance(call.type, t.Record):
            self._spoil(set(), call.type)
        for arg in args:
            self._hand_over(arg, spoils=True)
        return None

    def _copy_bytes(self, to: t.Expr, source: t.Expr) -> None:
        holders, old, new = self._value(to), _pointee(source), _pointee(to)
        copied = self._load(self._value(source), certain=False)
        if isinstance(old, t.Pointer):
            self._assign(holders, copied, t.VOID)
        else:
            self._store(holders, copied)
        # Between structures of one type the pools already hold what moves.
        if old != new and (isinstance(new, t.Record) or isinstance(old, t.Record)):
            self._spoil(holders, new)

    def _hand_over(self, arg: t.Expr, *, spoils: bool, shown: bool = False) -> None:
        """Code that is not visible gets this value."""
        if isinstance(arg.type, t.Pointer):
            targets = self._value(arg)
            self._escaped |= targets
            inner = uncast(arg).type
            if spoils and isinstance(inner, t.Pointer):
                self._spoil(targets, inner.target, shown=shown)
        if spoils and isinstance(arg.type, t.Record):
            self._spoil(set(), arg.type, shown=shown)

    def _spoil(
        self, holders: Targets, type_: t.Type, seen: frozenset[tuple[str, bool]] = frozenset(), *, shown: bool = False
    ) -> None:
        """Every pointer that is reached from these holders may now be anything.

        With `shown`, only the tree's functions can name the fields of the user's records; their stores count anyway.
        """
        type_ = element_type(type_)
        if isinstance(type_, t.Pointer):
            if ANYTHING in holders and getattr(element_type(type_.target), "bits", 0) == 8:
                # A list of strings, as `getopt` takes, holds no pointers to anything else.
                self._add(_STRINGS, {ANYTHING})
                holders = holders - {ANYTHING}
            self._store(holders, {ANYTHING}, type_)
            self._spoil(set(), type_.target, seen, shown=shown)
        elif isinstance(type_, t.Record) and (type_.key, shown) not in seen:
            spared = shown and type_.shown
            for name, member in self._program.records.get(type_.key, ()):
                field = set() if spared else {Target("?", field=name)}
                self._spoil(field, member, seen | {(type_.key, shown)}, shown=spared)

    def _holders(self, place: t.Expr) -> Targets:
        match place:
            case t.Ref():
                return {ANYTHING} if place.var.by_reference else {_named(place.var)}
            case t.Member():
                owners = self._holders(place.base) or {Target("")}
                new = {owner for owner in owners - self._structures if not owner.field and owner != ANYTHING}
                self._structures |= new
                self._grew |= bool(new)
                return {ANYTHING} if place.overlaps else self._fields(owners, place.base.type, place.name)
            case t.Index(base=t.Expr(type=t.Pointer()) as pointer) | t.Deref(pointer=pointer):
                return self._value(pointer)
            case t.Index():
                return self._holders(place.base)
        return {ANYTHING}

    def _fields(self, owners: Targets, record: t.Type, name: str) -> Targets:
        pooled = self._all_stores_known and isinstance(record, t.Record) and record.shown
        if isinstance(record, t.Record) and record.aimed:
            owners = owners | {ANYTHING}
        return {owner._replace(field=name, pooled=pooled) for owner in owners}

    def _load(self, holders: Targets, *, certain: bool = True) -> Targets:
        found: Targets = set()
        for holder in holders:
            found |= self._cells.get(holder.cell, set())
            if holder.field:
                found |= self._cells.get(_ANY_FIELD, set())
            if (holder.site == "?" and not holder.pooled) or (holder.field and not self._program.closed and certain):
                found.add(ANYTHING)
        return found

    def _value(self, expr: t.Expr) -> Targets:
        match expr:
            case t.AddressOf():
                arrays = [node.base for node in walk(expr) if isinstance(node, t.Index | t.Member)]
                arrays += [expr.place] * getattr(expr.place.type, "column_major", False)
                moves = any(getattr(array.type, "shape", "") in self._movable for array in arrays)
                return self._holders(expr.place) | ({ANYTHING} if moves else set())
            case t.Ref() | t.Member() | t.Index() | t.Deref() if _holds_pointers(expr.type):
                return self._contents(self._holders(expr), expr.var if isinstance(expr, t.Ref) else None, expr.type)
            case t.Convert() if isinstance(expr.operand.type, t.Pointer):
                return self._value(expr.operand)
            case t.Binary() if isinstance(expr.type, t.Pointer):
                return self._value(expr.right if isinstance(expr.right.type, t.Pointer) else expr.left)
            case t.Select():
                return self._value(expr.then) | self._value(expr.otherwise)
            case t.Assign():
                return self._value(expr.target if expr.op else expr.value)
            case t.Aggregate():
                return set().union(*map(self._value, expr.items))
            case t.Call():
                return self._result(expr)
        return set() if isinstance(uncast(expr), t.Const) or is_null(expr) else {ANYTHING}

    def _contents(self, holders: Targets, var: t.Var | None, type_: t.Type) -> Targets:
        found = self._load(holders)
        if var is None or var in self.address_taken:
            own = _stray_cell(type_)
            strays = [cell for cell in self._cells if cell[:1] == "?"] if own == "?void" else [own, "?void"]
            found = found.union(*(self._cells.get(cell, ()) for cell in strays))
        if holders & self._structures or (var is not None and var.exported and not self._program.closed):
            found.add(ANYTHING)
        return found

    def _result(self, call: t.Call) -> Targets:
        if call.key in self._functions:
            returned = self._cells.get(f"result of {call.key}", set())
            if self._functions[call.key].result_var is not None:
                return {ANYTHING}
            if not self.is_fresh(call):
                return set(returned)
            return {target._replace(callers=(*target.callers, id(call))[:_MOST_CALLERS]) for target in returned}
        if call.key in ALLOCATORS:
            return {Target(f"heap {id(call)}")}
        if call.key in ("realloc", "__builtin_assume_aligned") and call.args[0]:
            return self._value(call.args[0]) | {Target(f"heap {id(call)}")}
        for first in filter(None, call.args[:1]):  # `strchr` and its like return a pointer into it
            self._hand_over(first, spoils=False)
        return {ANYTHING}

    def targets(self, place: Place) -> Targets:
        """The objects that this place may lie in."""
        root = place.root
        unnamed = root.key.startswith("(") or (root.by_reference and place.base_length > 0)
        holders = {ANYTHING} if unnamed else {_named(root)}
        var: t.Var | None = root
        type_ = root.type
        for step in place.steps[: place.base_length]:
            type_ = element_type(type_)
            if isinstance(step, Field):
                holders = self._fields(holders, type_, step.name)
                type_ = dict(self._program.records.get(getattr(type_, "key", ""), ())).get(step.name, t.VOID)
            elif isinstance(step, Through):
                holders, var = self._contents(holders, var, type_) or {ANYTHING}, None
                type_ = type_.target if isinstance(type_, t.Pointer) and not step.view else t.VOID
        return holders

    def is_handed_out(self, place: Place) -> bool:
        """Whether code that is not visible may have been given a pointer to this place."""
        sites = {target.site for target in self.targets(place)}
        return any(target.site in sites or "?" in sites for target in self._escaped)

    def escapes(self, var: t.Var, function: t.Function) -> bool:
        """Whether a pointer to this variable may be used other than as a call's argument."""
        if var not in self._escapes:
            self._escapes[var] = var in self.address_taken and self._is_kept(var, function)
        return self._escapes[var]

    def _is_kept(self, var: t.Var, function: t.Function) -> bool:
        inside = {parameter.key for parameter in function.parameters}
        inside |= {node.var.key for node in walk(*function.body) if isinstance(node, t.Declare)}
        passing = {p.key for f in self._program.functions for p in f.parameters} | {
            v.key for v in self.sources if v.storage is t.Storage.LOCAL
        }
        holding = [cell for cell, targets in self._cells.items() if any(x.site == var.key for x in targets)]
        handed_over = any(target.site == var.key for target in self._escaped)
        return handed_over or any(cell in inside or cell not in passing for cell in holding)
