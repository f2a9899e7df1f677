"""Names for data that a function can see but never mentions, as a main program does the arrays of its modules."""

import re
from functools import cached_property
from pathlib import Path

from portwright.analysis.spelling import Speller, UnspellableError
from portwright.analysis.trace import Field, Place
from portwright.ir import tree as t
from portwright.ir.printer import print_expr
from portwright.source.files import NOWHERE, Language, Span, decode

OPENED = "(opened)"
"""Starts the key of a made-up variable that reaches a private member. The class and the member follow, a line each."""


def opener(member: str) -> str:
    return f"pw_{member.strip('_')}_of"


def opened(program: t.Program, function: t.Function, owner: t.Expr, member: str) -> t.Expr:
    """A private member, through a function that is declared ahead of this one. Raises `UnspellableError`."""
    assert isinstance(owner.type, t.Record)
    kind = dict(program.records[owner.type.key])[member]
    in_class = function.module != "::".join(function.namespaces) or function.host or function.template_arguments
    if in_class or not function.span.exact:
        raise UnspellableError
    name = f"{opener(member)}({print_expr(owner, Language.CPP)})"
    key = "\n".join((OPENED, owner.type.spelling, member))
    return t.Ref(kind, NOWHERE, t.Var(key, name, kind, t.Storage.LOCAL, NOWHERE))


class DeviceSpeller(Speller):
    def variable(self, var: t.Var) -> t.Var:
        try:
            return super().variable(var)
        except UnspellableError:
            taken = {one.name for one in (*self._usage.references, *self._function.parameters)}
            if self._fortran and var.storage is t.Storage.STATIC and var.name not in taken and self._sees(var):
                return var
            raise

    def _member(self, owner: t.Expr, name: str, type_: t.Type) -> t.Expr:
        if self._is_hidden(owner.type, name) and getattr(type_, "shape", "") == "vector":
            return opened(self._program, self._function, owner, name)
        return super()._member(owner, name, type_)

    def _inquiry(self, name: str, place: Place, args: tuple[t.Expr, ...]) -> t.Expr:
        if isinstance(place.steps[-1] if place.steps else None, Field) and not self._fortran:
            return t.Intrinsic(t.Scalar("int", 64, signed=False), NOWHERE, name, (self.place(place), *args))
        return super()._inquiry(name, place, args)

    def _text(self, span: Span) -> str:
        """In lower case, without comments, blanks and breaks inside statements."""
        file = self._program.files[span.file]
        text = decode(file.data[span.start : span.end]).lower()
        text = re.sub(r"(?m)^[c*].*|!.*" if file.fixed_form else "!.*", "", text)
        text = re.sub(r"\s*\n {5}[^ 0\n]" if file.fixed_form else r"&\s*\n\s*&?", "", text)
        return re.sub(r"[ \t\r]", "", text)

    @cached_property
    def _specification(self) -> list[str]:
        """Its own statements and its host's."""
        hosts = (one for one in self._program.functions if one.key == self._function.host)
        texts = (self._text(one.span).partition("\ncontains\n")[0] for one in (self._function, *hosts))
        return [line for text in texts for line in text.split("\n")]

    def _sees(self, var: t.Var) -> bool:
        name, lines = var.name.lower(), self._specification
        if var.overlay:
            return self._declares_alike(var)
        module, _, own_name = var.key.lower().partition("::")
        if own_name != name or any(re.search(rf"=>{name}\b", line) for line in lines):
            return False
        if module == self._function.module.lower():
            return not any(re.search(rf"::(.*,)?{name}\b", line) for line in lines)
        use = re.compile(rf"use(::)?{re.escape(module)}(,only:(.*,)?{name}(,.*)?)?")
        return var.exported and any(map(use.fullmatch, lines))

    def _declares_alike(self, var: t.Var) -> bool:
        """Whether it includes the file that declares this COMMON variable, or repeats those declarations."""
        lines = self._specification
        holder = next((one for one in self._program.functions if one.span.contains(var.span)), None)
        if holder is None:
            included = re.compile(rf"#?include['\"](.*/)?{re.escape(Path(var.span.file).name.lower())}['\"]")
            return any(map(included.fullmatch, lines))
        mentions = re.compile(rf"(common|dimension|real|double|integer|complex|logical).*{var.name.lower()}\b")
        theirs = [line for line in self._text(holder.span).split("\n")[1:] if mentions.match(line)]
        return bool(theirs) and set(theirs) <= set(lines)
