"""The places where device code names data of the code around it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace

from portwright.emit.cuda.site import TextSite
from portwright.emit.cuda.types import is_container
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import Node, children, walk
from portwright.source.edits import Edit
from portwright.source.files import NOWHERE, Span


@dataclass(frozen=True, eq=False)
class Use:
    """`path` is a variable or one of its members. One that is `passed` to a twin has no text."""

    path: t.Expr
    parent: Node | None
    passed: bool = False

    @property
    def is_member(self) -> bool:
        path = self.path
        return isinstance(path.pointer if isinstance(path, t.Deref) and _is_reference(path.pointer) else path, t.Member)


@dataclass(frozen=True)
class Twin:
    """A device's own form of a function. It takes `needs`, in the function's terms, in place of the parameters that
    are `dropped` and of globals."""

    function: t.Function
    name: str
    dropped: frozenset[t.Var]
    needs: tuple[t.Expr, ...]


def _is_reference(expr: t.Expr) -> bool:
    return isinstance(expr.type, t.Pointer) and expr.type.reference


def root_of(expr: t.Expr) -> t.Var | None:
    """Of a path that names one place for as long as its variable does."""
    match expr:
        case t.Ref():
            return expr.var
        case t.Member(base=inner):
            return root_of(inner)
        case t.Deref(pointer=inner) if isinstance(expr.type, t.Record) or _is_reference(inner):
            return root_of(inner)
        case t.Index(base=inner, subscripts=(t.Const(),)) if isinstance(expr.type, t.Record):
            return None if is_container(inner.type) else root_of(inner)
    return None


def whole(var: t.Var) -> t.Expr:
    named = t.Ref(var.type, NOWHERE, var)
    return t.Deref(var.type.target, NOWHERE, named) if isinstance(var.type, t.Pointer) and var.type.reference else named


def is_constant(path: t.Expr) -> bool:
    match path:
        case t.Ref():
            return path.var.constant
        case t.Deref(pointer=t.Expr(type=t.Pointer() as pointer)) | t.Index(base=t.Expr(type=t.Pointer() as pointer)):
            return pointer.const_target
        case t.Member() | t.Index():
            return is_constant(path.base)
    return False


def variables_declared(*code: Node) -> set[t.Var]:
    found = {node.var for node in walk(*code) if isinstance(node, t.Declare)}
    return found | {node.index for node in walk(*code) if isinstance(node, t.Loop) and node.declares_index}


def _at_call(path: t.Expr, actuals: dict[t.Var, t.Expr]) -> t.Expr:
    """The caller's spelling of a callee's path."""
    match path:
        case t.Ref():
            return actuals.get(path.var, path)
        case t.Deref():
            pointer = _at_call(path.pointer, actuals)
            return pointer.place if isinstance(pointer, t.AddressOf) else replace(path, pointer=pointer)
        case t.Member() | t.Index():
            return replace(path, base=_at_call(path.base, actuals))
    return path


class Uses:
    """Of the variables that are `free`. Raises `UnprintableError`."""

    def __init__(self, site: TextSite, free: Callable[[t.Var], bool], twin_of: Callable[[str], Twin | None]) -> None:
        self._site, self._free, self._twin_of = site, free, twin_of
        self.by_variable: dict[t.Var, list[Use]] = {}
        self.edits: list[Edit] = []
        self._names: dict[Use, str] = {}
        self._calls: list[tuple[Span, Twin, list[t.Expr], list[Use]]] = []

    def gather(self, code: Iterable[Node], replaced: Collection[Span] = ()) -> None:
        """Passes over the places that are `replaced`."""
        pending: list[tuple[Node, Node | None]] = [(node, None) for node in reversed(list(code))]
        while pending:
            node, parent = pending.pop()
            inner = children(node)
            if isinstance(node, t.Expr) and node.span in replaced:
                continue
            if isinstance(node, t.Expr) and (root := root_of(node)) and self._free(root):
                self.by_variable.setdefault(root, []).append(Use(node, parent))
                continue
            if isinstance(node, t.Call) and (twin := self._twin_of(node.key)):
                inner = tuple(self._call(node, parent, twin))
            pending += [(child, node) for child in reversed(inner)]

    def _call(self, call: t.Call, parent: Node | None, twin: Twin) -> list[t.Expr]:
        """Returns the arguments that stay."""
        actuals = {var: one for var, one in zip(twin.function.parameters, call.args, strict=False) if one}
        passed = [Use(replace(_at_call(path, actuals), span=NOWHERE), call, passed=True) for path in twin.needs]
        local = variables_declared(*self._site.region.function.body) | set(self._site.region.function.parameters)
        for use in passed:
            if (root := root_of(use.path)) is None or not self._free(root):
                raise UnprintableError(f"a call to `{call.name}` with an object that is not the same throughout")
            if any(other.name == root.name and other != root for other in local if root not in local):
                raise UnprintableError(f"a variable that hides the global `{root.name}` from `{call.name}`")
            self.by_variable.setdefault(root, []).append(use)
        kept = [one for var, one in actuals.items() if var not in twin.dropped]
        span = parent.span if isinstance(parent, t.Deref) and _is_reference(call) else call.span
        self._calls.append((span, twin, kept, passed))
        return kept

    def can_name_members(self, var: t.Var) -> bool:
        """Whether each use is of a member that a name of its own can stand for."""
        uses = self.by_variable[var]
        return all(
            u.is_member and (u.passed or u.path.span.exact) and not isinstance(u.path.type, t.Record) for u in uses
        )

    def named(self, var: t.Var) -> list[tuple[str, t.Expr, list[Use]]]:
        """A name for the variable, or for each of its members, with the path and the uses that it stands for."""
        groups: dict[str, list[Use]] = {}
        for use in self.by_variable[var]:
            groups.setdefault(self._site.show(use.path) if use.is_member else var.name, []).append(use)
        found = []
        for spelled, group in groups.items():
            written = [use.path.span for use in group if not use.passed]
            texts = {self._site.file.text(span) for span in written} if group[0].is_member else {var.name}
            name = self._name(texts, spelled)
            if texts != {name}:
                if not all(span.exact for span in written):
                    raise UnprintableError(f"a macro that names `{spelled}`")
                self.edits += [Edit(span.file, span.start, span.end, name) for span in written]
            self._names |= dict.fromkeys(group, name)
            found.append((name, group[0].path if group[0].is_member else whole(var), group))
        return found

    def _name(self, texts: set[str], spelled: str) -> str:
        if len(texts) == 1 and (only := next(iter(texts))).isidentifier():
            return only
        name = "_".join(re.findall(r"[A-Za-z0-9]+", spelled.removeprefix("this->")))
        return self._site.fresh(name) if name in self._names.values() or name.encode() in self._site.file.data else name

    def call_twins(self, edits: list[Edit]) -> None:
        """Adds to all the code's `edits`, once every variable has been named."""
        for span, twin, kept, passed in reversed(self._calls):
            if not span.exact or not all(use in self._names for use in passed):
                raise UnprintableError(f"a call to `{twin.function.name}` in a macro, or with all of a structure")
            places = (one.place if isinstance(one, t.AddressOf) and not one.span.exact else one for one in kept)
            arguments = [self._argument(place, span, edits) for place in places]
            call = f"{twin.name}({', '.join([*arguments, *(self._names[use] for use in passed)])})"
            edits.append(Edit(span.file, span.start, span.end, call))

    def _argument(self, argument: t.Expr, call: Span, edits: list[Edit]) -> str:
        # A temporary that a reference is bound to is not exact itself.
        exact = next((node.span for node in walk(argument) if node.span.exact and call.contains(node.span)), None)
        if exact is None or (exact.start, exact.end) != (argument.span.start, argument.span.end):
            raise UnprintableError("a default argument, or one that a macro writes")
        return self._site.part(exact, edits)
