"""A kernel for all the instantiations of a template."""

from collections.abc import Sequence

from portwright.emit.cuda.types import innermost
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.source.files import Span


def _types(function: t.Function, code: Span) -> dict[Span, t.Type]:
    named = (node for node in walk(*function.body) if isinstance(node, t.Ref | t.Member) and code.contains(node.span))
    return {node.span: innermost(node.type) for node in named}


def _is_number(value: str) -> bool:
    return value.lstrip("-").isdigit()


class Instances:
    """With just one, the kernel is a plain function. Raises `UnprintableError`."""

    def __init__(self, program: t.Program, function: t.Function, loop: t.Loop) -> None:
        self._own = dict(function.template_arguments)
        self._all = [one for one in program.functions if one.span == function.span] if self._own else [function]
        if nameless := next((name for one in self._all for name, value in one.template_arguments if not value), None):
            raise UnprintableError(f"a template whose parameter `{nameless}` has no plain value")
        self.several = len(self._all) > 1
        self.generic: dict[t.Type, str] = {}
        """The parameter that stands for each of this instantiation's types."""
        own, others = _types(function, loop.span), [_types(one, loop.span) for one in self._all]
        for kind in set(own.values()) if self.several else ():
            variants = {tuple(other.get(span) for other in others) for span, found in own.items() if found == kind}
            if len(variants) > 1:
                raise UnprintableError("a template whose types cannot be told from its parameters")
            if len(set(variant := variants.pop())) > 1:
                self.generic[kind] = self._parameter_for(variant)

    def _parameter_for(self, kinds: Sequence[t.Type | None]) -> str:
        for name in self._own:
            values = (dict(one.template_arguments)[name] for one in self._all)
            if all(getattr(kind, "spelling", None) == value for kind, value in zip(kinds, values, strict=True)):
                return name
        raise UnprintableError("a template with a type that depends on its parameters")

    @property
    def heading(self) -> list[str]:
        parameters = (f"{'long long' if _is_number(value) else 'class'} {name}" for name, value in self._own.items())
        return [f"template <{', '.join(parameters)}>"] * self.several

    @property
    def arguments(self) -> str:
        return f"<{', '.join(self._own)}>" * self.several

    def definitions(self, needed: set[str]) -> list[str]:
        return [
            f"const auto {name} = {value};" if _is_number(value) else f"typedef {value} {name};"
            for name, value in self._own.items()
            if name in needed and not self.several
        ]

    @property
    def assertion(self) -> list[str]:
        """The analysis holds for those that it saw, so no other compiles."""
        tests = [
            " && ".join(
                f"{n} == {v}" if _is_number(v) else f"pw_same<{n}, {v}>::value" for n, v in one.template_arguments
            )
            for one in self._all
        ]
        either = " || ".join(f"({test})" if self.several else test for test in tests)
        return [f'static_assert({either}, "port this again for a new instantiation");'] * bool(self._own)
