"""Reaches a class's private members through its own accessors, so that a guard can name them."""

from collections.abc import Callable, Iterator

from portwright.analysis.poly import ZERO, Poly
from portwright.analysis.trace import Address, Field, Owned, Place, Sub, Through, Trace
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.source.files import NOWHERE


class Accessors:
    def __init__(self, program: t.Program, summary: Callable[[t.Function], Trace | None]) -> None:
        self._program, self._summary = program, summary
        self._public: dict[str, list[Trace]] = {}

    def member(self, owner: t.Expr, name: str, type_: t.Type) -> t.Expr | None:
        """An expression for the member's value; for a pointer or container, the address of its first element.

        The call is spelled as a member's name, since it is only ever printed.
        """
        assert isinstance(owner.type, t.Record)
        for summary in self._methods(owner.type):
            method, result = summary.function, summary.result
            member = Place(method.parameters[0], (Through(), Sub(ZERO), Field(name)))
            call = f"{method.name.rpartition('::')[2]}({', '.join('0' for _ in method.parameters[1:])})"
            if isinstance(result, Poly) and result.atom and result.atom.kind == "load" and result.atom.place == member:
                return t.Member(type_, NOWHERE, owner, call)
            if isinstance(result, Address) and isinstance(method.result, t.Pointer):
                start = _at_zero(result.place, method)
                pointer = t.Pointer(result.target)
                if start in [member.then(*steps, Sub(ZERO)) for steps in ((Through(),), (Owned(),), ())]:
                    if not method.result.reference:
                        return t.Member(pointer, NOWHERE, owner, call)
                    return t.AddressOf(pointer, NOWHERE, t.Member(result.target, NOWHERE, owner, call))
        return None

    def size(self, owner: t.Expr, name: str) -> t.Expr | None:
        """The size of a container that is a member."""
        assert isinstance(owner.type, t.Record)
        for summary in self._methods(owner.type):
            method, atom = summary.function, summary.result.atom if isinstance(summary.result, Poly) else None
            member = Place(method.parameters[0], (Through(), Sub(ZERO), Field(name)))
            if atom and atom.op == "size" and atom.place == member and len(method.parameters) == 1:
                return t.Member(method.result, NOWHERE, owner, f"{method.name.rpartition('::')[2]}()")
        return None

    def _methods(self, record: t.Record) -> list[Trace]:
        if record.key not in self._public:
            self._public[record.key] = list(self._harmless_methods(record))
        return self._public[record.key]

    def _harmless_methods(self, record: t.Record) -> Iterator[Trace]:
        """Those that change nothing and take integers; a call from outside the class shows that one is public."""
        functions = self._program.functions
        outside = [function for function in functions if class_of(function) != record.key]
        called = {node.key for function in outside for node in walk(*function.body) if isinstance(node, t.Call)}
        for method in functions:
            if class_of(method) != record.key or method.key not in called:
                continue
            summary = self._summary(method)
            integers = all(getattr(parameter.type, "kind", "") == "int" for parameter in method.parameters[1:])
            if summary and integers and not summary.obstacles and not any(a.write for a in summary.accesses):
                yield summary


def class_of(function: t.Function) -> str:
    this = next((parameter.type for parameter in function.parameters[:1] if parameter.name == "this"), None)
    return this.target.key if isinstance(this, t.Pointer) and isinstance(this.target, t.Record) else ""


def _at_zero(place: Place, method: t.Function) -> Place:
    arguments = [Place(parameter) for parameter in method.parameters[1:]]
    return place.map(lambda poly: poly.substitute(lambda atom: ZERO if atom.place in arguments else Poly.of(atom)))
