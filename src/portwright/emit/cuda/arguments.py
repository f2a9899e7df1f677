"""What a kernel needs from the function around its loop, and how each reaches it."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from portwright.analysis.trace import Field, Owned, Place, Sub, Through
from portwright.emit.cuda.data import address
from portwright.emit.cuda.site import bracketed
from portwright.emit.cuda.types import Types, innermost, is_complex, is_container
from portwright.emit.site import Site
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.sizes import size_in_bytes
from portwright.ir.walk import Node, children, walk
from portwright.plan.device.blocks import block_of, is_many, place_of, pointee
from portwright.plan.device.model import Block, Kernel
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE, Span

_MOST_STRUCTURE_BYTES = 1024


@dataclass
class Interface:
    """`parameters` maps each declaration to its argument. `before` and `after` are the host's lines around the
    launch, `prologue` the kernel's first lines, and `edits` apply to the loop's text."""

    parameters: dict[str, str] = field(default_factory=dict)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    prologue: list[str] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)


def _is_reference(type_: t.Type) -> bool:
    return isinstance(type_, t.Pointer) and type_.reference


def _root(expr: t.Expr) -> t.Var | None:
    """Of a path that names one place throughout the loop, if its variable does."""
    match expr:
        case t.Ref():
            return expr.var
        case t.Member(base=inner):
            return _root(inner)
        case t.Deref(pointer=inner) if isinstance(expr.type, t.Record) or _is_reference(inner.type):
            return _root(inner)
        case t.Index(base=inner, subscripts=(t.Const(),)) if isinstance(expr.type, t.Record):
            return None if is_container(inner.type) else _root(inner)
    return None


def _whole(var: t.Var) -> t.Expr:
    named = t.Ref(var.type, NOWHERE, var)
    return t.Deref(var.type.target, NOWHERE, named) if isinstance(var.type, t.Pointer) and var.type.reference else named


class Arguments:
    """Fills an `Interface`. `own` are the variables that the kernel declares itself, and `replaced` the places in the
    loop whose text it replaces. Raises `UnprintableError`."""

    def __init__(
        self, site: Site, kernel: Kernel, types: Types, anchors: Mapping[Block, t.Expr], interface: Interface
    ) -> None:
        self._site, self._kernel, self._types, self._anchors, self._interface = site, kernel, types, anchors, interface
        self._uses: dict[t.Var, list[tuple[t.Expr, Node | None]]] = {}
        self._text = site.file.text(kernel.loop.span)

    def add(self, code: Iterable[Node], own: Collection[t.Var], replaced: Collection[Span]) -> None:
        pending: list[tuple[Node, Node | None]] = [(node, None) for node in reversed(list(code))]
        while pending:
            node, parent = pending.pop()
            if isinstance(node, t.Expr) and node.span in replaced:
                continue
            if isinstance(node, t.Expr) and (root := _root(node)) and root not in own:
                self._uses.setdefault(root, []).append((node, parent))
            else:
                pending += [(child, node) for child in reversed(children(node))]
        order = {var: rank for rank, var in enumerate(self._site.region.function.parameters)}
        for var in sorted(self._uses, key=lambda var: order.get(var, len(order))):
            self._variable(var, self._uses[var])

    def _variable(self, var: t.Var, uses: list[tuple[t.Expr, Node | None]]) -> None:
        members = [(path, parent) for path, parent in uses if isinstance(path, t.Member) or _is_member_reference(path)]
        others = [use for use in uses if use not in members]
        named = all(path.span.exact and not isinstance(path.type, t.Record) for path, _ in members)
        if members and (others or not named):
            return self._structure(var)
        if not members and (isinstance(_whole(var).type, t.Record) or self._is_parameter(var)):
            return self._structure(var)
        groups: dict[str, list[tuple[t.Expr, Node | None]]] = {}
        for path, parent in uses:
            groups.setdefault(self._site.show(path) if members else var.name, []).append((path, parent))
        for spelled, group in groups.items():
            path = group[0][0] if members else _whole(var)
            texts = {self._site.file.text(one.span) for one, _ in group} if members else {var.name}
            name = self._name(texts, spelled)
            if {name} != texts:
                if not all(one.span.exact for one, _ in group):
                    raise UnprintableError(f"a macro that names `{spelled}`")
                self._interface.edits += [Edit(p.span.file, p.span.start, p.span.end, name) for p, _ in group]
            self._value(path, name, group)
        return None

    def _name(self, texts: set[str], spelled: str) -> str:
        if len(texts) == 1 and (only := next(iter(texts))).isidentifier():
            return only
        name = "_".join(re.findall(r"[A-Za-z0-9]+", spelled.removeprefix("this->")))
        taken = any(re.search(rf"\b{name}\b", text) for text in self._interface.parameters)
        return self._site.fresh(name) if taken or name.encode() in self._site.file.data else name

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

    def _value(self, path: t.Expr, name: str, uses: list[tuple[t.Expr, Node | None]]) -> None:
        kind, spelled, constant = path.type, self._site.show(path), self._is_constant(path)
        if isinstance(kind, t.Array) and is_container(kind):
            self._container(path, kind, name, uses)
        elif isinstance(kind, t.Array | t.Pointer):
            measured = any(isinstance(parent, t.Intrinsic) and parent.name == "sizeof" for _, parent in uses)
            if isinstance(kind, t.Array) and measured:
                return self._by_reference(path, name)
            if isinstance(kind, t.Array):
                return self._pointer(name, spelled, kind.element, self._block(place_of(path)), constant, uses)
            self._pointer(name, spelled, kind.target, self._block(pointee(path)), kind.const_target, uses)
        elif self._is_resident(path):
            self._by_reference(path, name)
        else:
            self._interface.parameters[self._types.declare(kind, name)] = spelled
        return None

    def _is_constant(self, path: t.Expr) -> bool:
        match path:
            case t.Ref():
                return path.var.constant
            case (
                t.Deref(pointer=t.Expr(type=t.Pointer() as pointer)) | t.Index(base=t.Expr(type=t.Pointer() as pointer))
            ):
                return pointer.const_target
            case t.Member() | t.Index():
                return self._is_constant(path.base)
        return False

    def _pointer(
        self,
        name: str,
        spelled: str,
        target: t.Type,
        block: Block | None,
        constant: bool,
        uses: list[tuple[t.Expr, Node | None]],
    ) -> None:
        if not self._types.varies(target):
            declaration = self._types.declare(t.Pointer(target, const_target=constant), name)
            self._interface.parameters[declaration] = self._on_device(spelled, target, block, constant=constant)
            return
        if not all(isinstance(parent, t.Index) for _, parent in uses):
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

    def _by_reference(self, path: t.Expr, name: str) -> None:
        pointer, constant = self._site.fresh(name), self._is_constant(path)
        declaration = self._types.declare(t.Pointer(path.type, const_target=constant), pointer)
        self._interface.parameters[declaration] = self._on_device(
            address(self._site, path), path.type, None, constant=constant
        )
        self._interface.prologue.append(f"auto &{name} = *{pointer};")

    def _container(self, path: t.Expr, kind: t.Array, name: str, uses: list[tuple[t.Expr, Node | None]]) -> None:
        spelled, constant, element = self._site.show(path), self._is_constant(path), kind.element
        if not all(isinstance(parent, t.Index | t.Intrinsic) for _, parent in uses):
            raise UnprintableError(f"a use of all of `{spelled}` at once")
        if isinstance(element, t.Array) and element.shape == "vector" and not is_container(element.element):
            inner, rows = self._types.declare(element.element, "", constant=constant), self._site.fresh(name)
            self._interface.before.append(f"const pw_vectors<{inner}> {rows}({spelled});")
            self._interface.parameters[f"pw_vector<pw_vector<{inner}>> {name}"] = rows
        elif all(self._is_subscripted(one, parent) for one, parent in uses):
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
        whole, name = _whole(var), var.name
        by_pointer = isinstance(whole.type, t.Pointer)
        record = t.Deref(whole.type.target, NOWHERE, whole) if isinstance(whole.type, t.Pointer) else whole
        if not name.isidentifier() or name == "this":
            raise UnprintableError("an object that is used as a whole, or through a member function")
        own = self._block(place_of(record))
        behind = [b for b in self._kernel.arrays if b.root == var and b != own and not is_many(b)]
        behind += [b for b in self._kernel.parameters if b.root == var and b != own]
        if own in self._kernel.arrays and not behind:
            return (
                self._value(whole, name, [])
                if by_pointer or is_container(whole.type)
                else self._by_reference(whole, name)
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
            self._interface.prologue.append(f"{self._types.declare(whole.type, name)} = &{copy};")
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


def _is_member_reference(path: t.Expr) -> bool:
    return isinstance(path, t.Deref) and _is_reference(path.pointer.type) and isinstance(path.pointer, t.Member)


def variables_declared(*code: Node) -> set[t.Var]:
    found = {node.var for node in walk(*code) if isinstance(node, t.Declare)}
    return found | {node.index for node in walk(*code) if isinstance(node, t.Loop) and node.declares_index}
