"""Expressions as C and C++."""

import math
from dataclasses import dataclass
from functools import reduce

from portwright.ir import tree as t
from portwright.ir.printing import (
    ATOM,
    COMPARISONS,
    Printed,
    UnprintableError,
    floor_division,
    is_integer,
    operand_type,
    operands,
    widens,
)
from portwright.source.files import NOWHERE

_ASSIGN, _SELECT, _PREFIX = 1, 2, 14
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_BINDING = {op: level for level, ops in enumerate(_LEVELS, 3) for op in ops.split()}
AND, SUM = _BINDING["&&"], _BINDING["+"]
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long", 128: "__int128"}
_REALS = {32: "float", 64: "double", 80: "long double", 128: "long double"}
_SIZE = t.Scalar("int", 64, signed=False)


@dataclass(frozen=True, slots=True)
class CPrinter:
    cpp: bool

    def type_name(self, kind: t.Type) -> str:
        match kind:
            case t.Scalar(spelling=spelling) | t.Record(spelling=spelling) | t.OtherType(spelling) if spelling:
                return spelling
            case t.Scalar("bool"):
                return "bool" if self.cpp else "_Bool"
            case t.Scalar("int", bits, signed) if bits in _INTEGERS:
                return ("unsigned " if not signed else "signed " if bits == 8 else "") + _INTEGERS[bits]
            case t.Scalar("real", bits) if bits in _REALS:
                return _REALS[bits]
            case t.Pointer(target, reference=False) if not isinstance(target, t.Array):
                return ("const " if kind.const_target else "") + self.type_name(target) + " *"
        raise UnprintableError("a type without a name")

    def show(self, expr: t.Expr) -> Printed:
        match expr:
            case t.Const():
                return self._constant(expr)
            case t.Symbol():
                return Printed(expr.name, ATOM, expr.type)
            case t.Ref(var=t.Var(type=t.Pointer(reference=True))):
                return Printed(f"&{expr.var.name}", _PREFIX, expr.type)
            case t.Ref():
                return Printed(expr.var.name, ATOM, expr.type)
            case t.Member(type=t.Pointer(reference=True)):
                return Printed(f"&{self._member(expr)}", _PREFIX, expr.type)
            case t.Member():
                return Printed(self._member(expr), ATOM, expr.type)
            case t.Index():
                return self._index(expr)
            case t.Deref():
                return self._dereference(expr)
            case t.AddressOf():
                return self._address(expr)
            case t.Unary(op="()"):
                return Printed(f"({self.show(expr.operand).text})", ATOM, expr.type)
            case t.Unary():
                operand = self.show(expr.operand)
                if expr.op != "!" and not isinstance(expr.operand, t.Const):
                    operand = self.convert(operand, expr.type)
                text = operand.within(ATOM if operand.text[0] in "+-" else _PREFIX)
                return Printed(expr.op + text, _PREFIX, expr.type if expr.op == "!" else operand.type)
            case t.Binary():
                return self._binary(expr)
            case t.Select():
                return self._select(expr)
            case t.Convert():
                return self.convert(self.show(expr.operand), expr.type)
            case t.Assign(yields_old=False):
                text = f"{self.show(expr.target).within(_PREFIX)} {expr.op}= {self.show(expr.value).within(_ASSIGN)}"
                return Printed(text, _ASSIGN, expr.type)
            case t.Call() if not self.cpp:
                return self._call(expr)
            case t.Intrinsic():
                return self._intrinsic(expr)
        raise UnprintableError(f"an expression of kind {type(expr).__name__}")

    def convert(self, value: Printed, kind: t.Type) -> Printed:
        if value.type == kind:
            return value
        if isinstance(kind, t.Pointer) and isinstance(value.type, t.Pointer) and kind.target == value.type.target:
            return value
        return Printed(f"({self.type_name(kind)}){value.within(_PREFIX)}", _PREFIX, kind)

    def _constant(self, expr: t.Const) -> Printed:
        value, kind = expr.value, expr.type
        if isinstance(value, int) and not (isinstance(kind, t.Scalar) and kind.kind == "real"):
            natural = t.INT if abs(value) < 2**31 else t.LONG if abs(value) < 2**63 else _SIZE
            if value == -(2**63):
                return Printed(f"({value + 1} - 1)", ATOM, t.LONG)
            return Printed(f"{value:d}" + "u" * (natural == _SIZE), _PREFIX if value < 0 else ATOM, natural)
        if isinstance(value, int | float) and isinstance(kind, t.Scalar) and math.isfinite(value):
            text = repr(float(value)) + {32: "f", 64: ""}.get(kind.bits, "L")
            return Printed(text, _PREFIX if text[0] == "-" else ATOM, kind)
        raise UnprintableError("a constant that is not a finite number")

    def _member(self, expr: t.Member) -> str:
        base = self.show(expr.base)
        if isinstance(expr.base, t.Deref) and base.text.startswith("*"):
            return f"{self.show(expr.base.pointer).within(ATOM)}->{expr.name}"
        return f"{base.within(ATOM)}.{expr.name}"

    def _index(self, expr: t.Index) -> Printed:
        base = expr.base
        match base:
            case t.AddressOf(place=t.Index(base=array, subscripts=(t.Const(value=0),))):
                base = array
        subscripts = "".join(f"[{self._subscript(subscript).text}]" for subscript in expr.subscripts)
        return Printed(self.show(base).within(ATOM) + subscripts, ATOM, expr.type)

    def _subscript(self, expr: t.Expr) -> Printed:
        while isinstance(expr, t.Convert) and is_integer(expr.type) and widens(expr.operand.type, expr.type):
            expr = expr.operand
        return self.show(expr)

    def _dereference(self, expr: t.Deref) -> Printed:
        match expr.pointer:
            case t.Ref(var=t.Var(name=name, type=t.Pointer(reference=True))):
                return Printed(name, ATOM, expr.type)
            case t.Member(type=t.Pointer(reference=True)) as member:
                return Printed(self._member(member), ATOM, expr.type)
            case t.AddressOf(place=place):
                return self.show(place)
        return Printed("*" + self.show(expr.pointer).within(_PREFIX), _PREFIX, expr.type)

    def _address(self, expr: t.AddressOf) -> Printed:
        match expr.place:
            case t.Deref(pointer=pointer):
                return self.show(pointer)
            case t.Index(base=base, subscripts=(subscript,)):
                # A container's operator[] may check its argument, and an empty range has no element to name.
                container = isinstance(base.type, t.Array) and base.type.shape in ("vector", "std-array")
                start = self.show(base).within(ATOM) + (".data()" if container else "")
                if isinstance(subscript, t.Const) and subscript.value == 0:
                    return Printed(start, ATOM, expr.type)
                if container:
                    return Printed(f"&{start}[{self._subscript(subscript).text}]", _PREFIX, expr.type)
        return Printed("&" + self.show(expr.place).within(_PREFIX), _PREFIX, expr.type)

    def _binary(self, expr: t.Binary) -> Printed:
        if expr.op not in _BINDING:
            raise UnprintableError(f"the operator {expr.op}")
        left, right = operands(expr, self.show, self.convert)
        if expr.op in ("<<", ">>"):
            left = self.convert(left, expr.type)
        binding = _BINDING[expr.op]
        least = binding
        # Compilers warn about the mixtures that people misread.
        if expr.op in ("|", "^", "&", "<<", ">>"):
            least = _PREFIX
        elif expr.op in COMPARISONS:
            least = _BINDING["<<"]
        elif expr.op == "||":
            left, right = (Printed(p.text, 0, p.type) if p.binding == _BINDING["&&"] else p for p in (left, right))
        op = expr.op
        if op in "+-" and isinstance(expr.right, t.Const) and right.text.startswith("-"):
            op, right = "-" if op == "+" else "+", Printed(right.text[1:], ATOM, right.type)
        return Printed(f"{left.within(least)} {op} {right.within(max(least, binding + 1))}", binding, expr.type)

    def _select(self, expr: t.Select) -> Printed:
        arms = t.Binary(expr.type, NOWHERE, "+", expr.then, expr.otherwise)
        then, otherwise = operands(arms, self.show, self.convert)
        condition = self.show(expr.condition).within(_SELECT + 1)
        text = f"{condition} ? {then.within(_SELECT + 1)} : {otherwise.within(_SELECT + 1)}"
        return Printed(text, _SELECT, operand_type(arms) or expr.type)

    def _call(self, expr: t.Call | t.Intrinsic) -> Printed:
        arguments = ", ".join(self.show(argument).within(_ASSIGN) for argument in expr.args if argument is not None)
        return Printed(f"{expr.name}({arguments})", ATOM, expr.type)

    def _intrinsic(self, expr: t.Intrinsic) -> Printed:
        def binary(op: str, left: t.Expr, right: t.Expr) -> t.Expr:
            return t.Binary(t.BOOL if op in COMPARISONS else expr.type, NOWHERE, op, left, right)

        def choose(op: str, left: t.Expr, right: t.Expr) -> t.Expr:
            return t.Select(expr.type, NOWHERE, binary(op, left, right), left, right)

        zero, one = t.Const(t.INT, NOWHERE, 0), t.Const(t.INT, NOWHERE, 1)
        args = [argument for argument in expr.args if argument is not None]
        match expr.name:
            case "min" | "max":
                return self.show(reduce(lambda a, b: choose("<" if expr.name == "min" else ">", a, b), args))
            case "abs" if is_integer(expr.type):
                return self.show(choose(">", args[0], t.Unary(expr.type, NOWHERE, "-", args[0])))
            case "floordiv":
                dividend, divisor = floor_division(expr)
                lowered = binary("+", binary("-", dividend, divisor), one)
                rounded = t.Select(expr.type, NOWHERE, binary("<", dividend, zero), lowered, dividend)
                return self.show(binary("/", rounded, divisor))
            case "size" if isinstance(args[0].type, t.Array):
                array = self.show(args[0]).within(ATOM)
                if args[0].type.shape in ("vector", "std-array"):
                    return Printed(f"{array}.size()", ATOM, _SIZE)
                return Printed(f"sizeof({array}) / sizeof({array}[0])", _BINDING["/"], _SIZE)
            case "sizeof" if args and isinstance(args[0], t.Opaque) and isinstance(args[0].type, t.Scalar | t.Record):
                return Printed(f"sizeof({self.type_name(args[0].type)})", ATOM, _SIZE)
            case "sizeof" if args:
                return Printed(f"sizeof({self.show(args[0]).text})", ATOM, _SIZE)
        raise UnprintableError(f"the operation {expr.name}")
