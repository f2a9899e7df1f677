"""What a kernel needs from the function around its loop, and how each reaches it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from portwright.analysis.accessors import class_of
from portwright.analysis.spelling import UnspellableError
from portwright.analysis.trace import Field, Owned, Place, Sub, Through
from portwright.emit.cuda.data import address
from portwright.emit.cuda.site import bracketed
from portwright.emit.cuda.types import Types, innermost, is_complex, is_container
from portwright.emit.cuda.uses import Use, Uses, is_constant, whole
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.sizes import size_in_bytes
from portwright.ir.walk import Node
from portwright.plan.device.blocks import block_of, is_many, place_of, pointee
from portwright.plan.device.model import Block, Kernel
from portwright.plan.device.naming import opened
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE

_MOST_STRUCTURE_BYTES = 1024


@dataclass
class Interface:
    """`parameters` maps each declaration to its argument. `before` and `after` are the host's lines around the
    launch, `prologue` the kernel's first lines, and `edits` apply to the loop's text. The host evaluates `named`."""

    parameters: dict[str, str] = field(default_factory=dict)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    prologue: list[str] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    named: list[t.Expr] = field(default_factory=list)


class Arguments:
    """Fills an `Interface`. Raises `UnprintableError`."""

    def __init__(
        self, site: Site, kernel: Kernel, types: Types, anchors: Mapping[Block, t.Expr], interface: Interface
    ) -> None:
        self._site, self._kernel, self._types, self._anchors, self._interface = site, kernel, types, anchors, interface

    def add(self, uses: Uses) -> None:
        order = {var: rank for rank, var in enumerate(self._site.region.function.parameters)}
        for var in sorted(uses.by_variable, key=lambda var: order.get(var, len(order))):
            members = any(use.is_member for use in uses.by_variable[var])
            structure = members or isinstance(whole(var).type, t.Record) or self._is_parameter(var)
            if structure and not uses.can_name_members(var):
                self._structure(var)
                continue
            for name, path, group in uses.named(var):
                self._value(path, name, group)

    def _spelled(self, path: t.Expr) -> str:
        """As the host can, which may take a way round a class's privacy."""
        function = self._site.region.function

        def reached(expr: t.Expr) -> t.Expr:
            if not isinstance(expr, t.Member):
                return expr
            owner = reached(expr.base)
            if expr.name not in getattr(owner.type, "hidden", ()) or class_of(function) == getattr(
                owner.type, "key", ""
            ):
                return replace(expr, base=owner)
            return opened(self._site.program, function, owner, expr.name)

        try:
            self._interface.named.append(found := reached(path))
        except UnspellableError:
            raise UnprintableError("a private member that its function cannot name") from None
        return self._site.show(found)

    def _is_parameter(self, var: t.Var) -> bool:
        return isinstance(innermost(var.type), t.Record) and any(one.root == var for one in self._kernel.parameters)

    def _block(self, place: Place | None) -> Block | None:
        return place and block_of(self._site.program, place)

    def _is_resident(self, path: t.Expr) -> bool:
        return self._block(place_of(path)) in self._kernel.arrays

    def _anchor(self, pointer: str, block: Block | None) -> str:
        first = self._anchors.get(block) if block else None
        return f", &{bracketed(pointer)}[{self._site.show(first)}]" if first else ""

    def _on_device(self, pointer: str, target: t.Type, block: Block | None, *, constant: bool) -> str:
        anchor = self._anchor(pointer, block)
        cast = (
            self._types.declare(t.Pointer(target, const_target=constant), "") if is_complex(innermost(target)) else ""
        )
        return f"({cast})" * bool(cast) + f"pw_device({pointer}{anchor})"

    def _value(self, path: t.Expr, name: str, uses: list[Use]) -> None:
        kind, spelled, constant = path.type, self._spelled(path), is_constant(path)
        if isinstance(kind, t.Array) and is_container(kind):
            self._container(path, kind, name, uses)
        elif isinstance(kind, t.Array | t.Pointer):
            measured = any(isinstance(use.parent, t.Intrinsic) and use.parent.name == "sizeof" for use in uses)
            if isinstance(kind, t.Array) and measured:
                return self._by_reference(path, name)
            if (
                isinstance(kind, t.Array)
                and constant
                and all(use.passed for use in uses)
                and not self._is_resident(path)
            ):
                return self._table(kind, name, spelled)
            if isinstance(kind, t.Array):
                return self._pointer(name, spelled, kind.element, self._block(place_of(path)), constant, uses)
            self._pointer(name, spelled, kind.target, self._block(pointee(path)), kind.const_target, uses)
        elif self._is_resident(path):
            self._by_reference(path, name)
        else:
            self._interface.parameters[self._types.declare(kind, name)] = spelled
        return None

    def _pointer(
        self,
        name: str,
        spelled: str,
        target: t.Type,
        block: Block | None,
        constant: bool,
        uses: list[Use],
    ) -> None:
        if not self._types.varies(target):
            declaration = self._types.declare(t.Pointer(target, const_target=constant), name)
            self._interface.parameters[declaration] = self._on_device(spelled, target, block, constant=constant)
            return
        if not all(isinstance(use.parent, t.Index) for use in uses):
            raise UnprintableError(f"a use of `{name}` without subscripts, whose rows have a varying length")
        rows = [spelled]
        while isinstance(target, t.Array):
            rows.append(rows[-1] + "[0]")
            target = target.element
        element = self._types.declare(target, "", constant=constant)
        anchor = self._anchor(spelled, block)
        strides = ", ".join(f"sizeof {row} / sizeof({element})" for row in rows[1:])
        argument = f"pw_array_of(pw_device(({element} *){spelled}{anchor}), {strides})"
        self._interface.parameters[f"pw_array<{element}, {len(rows)}> {name}"] = argument

    def _table(self, kind: t.Array, name: str, spelled: str) -> None:
        """Constants that only callees name are in no plan."""
        copy = self._site.fresh(name)
        self._interface.before += [
            f"pw_scratch<{self._types.declare(kind, '')}> {copy}(1);",
            f"{copy}.load({spelled});",
        ]
        self._interface.parameters[self._types.declare(t.Pointer(kind.element, const_target=True), name)] = (
            f"*{copy}.device()"
        )

    def _by_reference(self, path: t.Expr, name: str) -> None:
        pointer, constant = self._site.fresh(name), is_constant(path)
        declaration = self._types.declare(t.Pointer(path.type, const_target=constant), pointer)
        self._interface.parameters[declaration] = self._on_device(
            address(self._site, path), path.type, None, constant=constant
        )
        self._interface.prologue.append(f"auto &{name} = *{pointer};")

    def _container(self, path: t.Expr, kind: t.Array, name: str, uses: list[Use]) -> None:
        spelled, constant, element = self._spelled(path), is_constant(path), kind.element
        if not all(use.passed or isinstance(use.parent, t.Index | t.Intrinsic) for use in uses):
            raise UnprintableError(f"a use of all of `{spelled}` at once")
        if isinstance(element, t.Array) and element.shape == "vector" and not is_container(element.element):
            inner, rows = self._types.declare(element.element, "", constant=constant), self._site.fresh(name)
            self._interface.before.append(f"const pw_vectors<{inner}> {rows}({spelled});")
            self._interface.parameters[f"pw_vector<pw_vector<{inner}>> {name}"] = rows
        elif all(self._is_subscripted(use.path, use.parent) for use in uses):
            declaration = self._types.declare(t.Pointer(element, const_target=constant), name)
            self._interface.parameters[declaration] = self._on_device(
                f"{spelled}.data()", element, None, constant=constant
            )
        else:
            inner = self._types.declare(element, "", constant=constant)
            self._interface.parameters[f"pw_vector<{inner}> {name}"] = f"pw_vector_of<{inner}>({spelled})"

    def _is_subscripted(self, path: t.Expr, parent: Node | None) -> bool:
        following = self._site.file.data[path.span.end : path.span.end + 80].lstrip()
        ranged = self._kernel.loop.form == "range" and self._kernel.loop.header.contains(path.span)
        return isinstance(parent, t.Index) and (ranged or (path.span.exact and following.startswith(b"[")))

    def _structure(self, var: t.Var) -> None:
        """One that is used whole, or in a macro. Its copy has the device's pointers."""
        named, name = whole(var), var.name
        by_pointer = isinstance(named.type, t.Pointer)
        record = t.Deref(named.type.target, NOWHERE, named) if isinstance(named.type, t.Pointer) else named
        if not name.isidentifier() or name == "this":
            raise UnprintableError("an object that is used as a whole, or through a member function")
        own = self._block(place_of(record))
        behind = [b for b in self._kernel.arrays if b.root == var and b != own and not is_many(b)]
        behind += [b for b in self._kernel.parameters if b.root == var and b != own]
        if own in self._kernel.arrays and not behind:
            return (
                self._value(named, name, [])
                if by_pointer or is_container(named.type)
                else self._by_reference(named, name)
            )
        kind = record.type
        size = size_in_bytes(kind, self._site.program) or _MOST_STRUCTURE_BYTES
        if own in self._kernel.arrays or not (
            isinstance(kind, t.Record) and kind.plain and size < _MOST_STRUCTURE_BYTES
        ):
            raise UnprintableError(
                f"a use of `{name}` as a whole or in a macro, though a kernel cannot get a copy of it"
            )
        copy = self._site.fresh(name) if behind or by_pointer else self._site.show(record)
        if behind or by_pointer:
            self._interface.before.append(f"{self._types.declare(kind, copy)} = {self._site.show(record)};")
        for block in behind:
            anchor = f", {self._site.show(self._anchors[block])}" if block in self._anchors else ""
            self._interface.before.append(f"pw_translate({copy}{self._member(block, own, kind)}{anchor});")
        self._interface.parameters[self._types.declare(kind, copy if by_pointer else name)] = copy
        if by_pointer:
            self._interface.prologue.append(f"{self._types.declare(named.type, name)} = &{copy};")
        return None

    def _member(self, block: Block, owner: Block | None, kind: t.Type) -> str:
        """The pointer that leads from a structure to the block."""
        steps = list(block.steps[len(owner.steps) if owner else 0 :])
        if owner and owner.steps and isinstance(first := steps[0], Sub) and first.value is not None:
            steps = steps[first.value.constant == 0 :]
        text = ""
        for step in steps[:-1]:
            if isinstance(step, Field) and isinstance(kind, t.Record) and step.name not in kind.hidden:
                text, kind = f"{text}.{step.name}", dict(self._site.program.records[kind.key])[step.name]
            else:
                raise UnprintableError(f"a structure `{block.root.name}` whose pointers cannot all be named")
        if Owned() in steps or steps[-1:] != [Through()] or block in self._kernel.parameters:
            raise UnprintableError(f"a structure `{block.root.name}` that leads to another, and is used as a whole")
        return text
