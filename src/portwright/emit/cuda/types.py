"""Types as a kernel, which stands outside its function, declares them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from portwright.analysis.spelling import number
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.printer_c import CPrinter
from portwright.ir.walk import walk
from portwright.source.files import NOWHERE

_PRINTER = CPrinter(cpp=True)


def is_container(type_: t.Type) -> bool:
    return isinstance(type_, t.Array) and type_.shape in ("vector", "std-array")


def is_complex(type_: t.Type) -> bool:
    return isinstance(type_, t.Scalar) and type_.kind == "complex"


def innermost(type_: t.Type) -> t.Type:
    while isinstance(type_, t.Array | t.Pointer):
        type_ = type_.element if isinstance(type_, t.Array) else type_.target
    return type_


def _length(array: t.Array) -> t.Expr | None:
    match last := array.dims[0].upper:
        case t.Const(value=int(value)):
            return number(value + 1)
        case t.Binary(op="-", right=t.Const(value=1), left=t.Binary(op="+", right=t.Const(value=0), left=length)):
            return length
        case t.Binary(op="-", right=t.Const(value=1)):
            return last.left
    return last and t.Binary(last.type, NOWHERE, "+", last, number(1))


@dataclass(frozen=True)
class Types:
    """`local` are the names that mean something only inside the function. With `in_class`, any name may be such.
    `generic` gives a template's parameter for some types."""

    local: Collection[str] = ()
    in_class: bool = False
    generic: Mapping[t.Type, str] = field(default_factory=dict)

    def name(self, type_: t.Type) -> str:
        if type_ in self.generic:
            return self.generic[type_]
        if isinstance(type_, t.Scalar) and type_.kind == "complex":
            if re.search(r"\b_Complex\b", type_.spelling):
                raise UnprintableError("complex numbers of C, which CUDA lacks")
            return f"pw_std::complex<{'float' if type_.bits == 64 else 'double'}>"
        hidden = any(word in self.local for word in re.findall(r"\w+", getattr(type_, "spelling", "")))
        if isinstance(type_, t.Scalar):
            usual = re.fullmatch(r"(std::)?\w+_t|(\b(un)?signed|char|short|int|long| )+", type_.spelling)
            return _PRINTER.type_name(replace(type_, spelling="") if hidden or (self.in_class and not usual) else type_)
        if isinstance(type_, t.Record) and not hidden and "(" not in type_.spelling:
            return type_.spelling
        if type_ == t.VOID:
            return "void"
        raise UnprintableError("a value whose type cannot be named outside its function")

    def declare(self, type_: t.Type, name: str, *, constant: bool = False) -> str:
        """With `constant`, the value, or an array's elements, are."""
        if isinstance(type_, t.Pointer):
            inner = f"&{name}" if type_.reference else f"*{'const ' * constant}{name}"
            bracketed = f"({inner})" if isinstance(type_.target, t.Array) else inner
            return self.declare(type_.target, bracketed, constant=type_.const_target)
        if isinstance(type_, t.Array):
            if is_container(type_) or self.varies(type_) or (length := _length(type_)) is None:
                raise UnprintableError("an array whose type a kernel cannot declare")
            return self.declare(type_.element, f"{name}[{_PRINTER.show(length).text}]", constant=constant)
        return f"{'const ' * constant}{self.name(type_)} {name}".rstrip()

    def varies(self, type_: t.Type) -> bool:
        """Whether it is an array with a length that only its function knows."""
        if not isinstance(type_, t.Array) or is_container(type_):
            return False
        last = type_.dims[0].upper
        return (
            last is None
            or self.varies(type_.element)
            or any(isinstance(n, t.Ref) or (isinstance(n, t.Symbol) and n.name in self.local) for n in walk(last))
        )
