"""Heap copies in C and C++.

    #pragma omp parallel
    {
        __typeof__(*work) *pw_work = pw_buffer(n, sizeof *work);
        {
            __typeof__(*work) *work = pw_work;
            #pragma omp for
            for (...)
        }
        pw_free(pw_work);
    }

Types come from `__typeof__`, so they follow the user's macros and template arguments.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from portwright.emit.openmp import headers
from portwright.emit.openmp.copies import Copy
from portwright.emit.site import Site
from portwright.emit.writer import Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.directives import Directive, copied_vars, stored_type
from portwright.source.edits import Edit
from portwright.source.files import Language


class CCopies:
    def __init__(self, site: Site, directive: Directive, copies: list[Copy]) -> None:
        self._site = site
        self._loop = directive.loop
        self._copies = copies
        self._cpp = site.language is Language.CPP
        self._preamble: list[str] = []
        self._counts = {copy.name: self._count(copy, copied_vars(directive.facts)) for copy in copies}
        self._kept = {copy.name: site.fresh(f"{copy.var.name}_kept") for copy in copies if copy.last}
        for copy in copies:
            self._check(copy)

    def _whole(self, copy: Copy) -> bool:
        """C++ can give the copy the array's own type, through a reference."""
        return self._cpp and isinstance(stored_type(copy.var), t.Array)

    def _vector(self, copy: Copy) -> bool:
        kind = stored_type(copy.var)
        return isinstance(kind, t.Array) and kind.shape == "vector"

    def _levels(self, copy: Copy) -> list[t.Type]:
        """The types of `var[0]`, `var[0][0]` and so on, as far as they lie in one piece."""
        kind = stored_type(copy.var)
        levels = [kind.target if isinstance(kind, t.Pointer) else kind.element if isinstance(kind, t.Array) else t.VOID]
        while isinstance(inner := levels[-1], t.Array) and inner.shape != "vector":
            levels.append(inner.element)
        return levels

    def _check(self, copy: Copy) -> None:
        element = self._levels(copy)[-1]
        plain = isinstance(element, t.Pointer) or (isinstance(element, t.Record) and element.plain)
        if not (isinstance(element, t.Scalar) or (plain and copy.reduction is None)):
            raise UnprintableError("a copy of an array of objects")
        if isinstance(copy.var.type, t.Array) and not self._cpp:
            name = re.escape(copy.var.name)
            spelled = re.search(rf"(sizeof|typeof\w*)[\s(]*{name}\b\s*[^\s\[]", self._site.file.text(self._loop.span))
            if spelled or any(_names_whole_array(node, copy.var) for node in walk(self._loop)):
                raise UnprintableError("the size or address of an array that a pointer would stand in for")

    def _count(self, copy: Copy, copied: set[t.Var]) -> str:
        if self._whole(copy):
            return "1"
        if copy.count is None:
            raise UnprintableError("a copy of unknown size")
        count = self._site.show(copy.count)
        nodes = list(walk(copy.count))
        if not any(
            isinstance(n, t.Index | t.Deref | t.Call) or (isinstance(n, t.Ref) and n.var in copied) for n in nodes
        ):
            return count
        # Once threads run, what the count is computed from may be private or may change.
        name = self._site.fresh(f"{copy.var.name}_count")
        self._preamble.append(f"const long {name} = {count};")
        return name

    def _unit(self, copy: Copy) -> str:
        """What the copy is an array of."""
        return copy.var.name if self._whole(copy) else f"*{copy.var.name}"

    def _original(self, copy: Copy) -> str:
        return "&" * self._whole(copy) + copy.var.name

    def _hide(self, copy: Copy, pointer: str) -> str:
        kind, name = f"__typeof__({self._unit(copy)})", copy.var.name
        if not self._whole(copy):
            return f"{kind} *{name} = {pointer};"
        return f"{kind} &{name} = *{pointer if pointer.isidentifier() else f'({pointer})'};"

    def _allocation(self, copy: Copy) -> str:
        size = f"{self._counts[copy.name]}, sizeof {self._unit(copy)}"
        call = f"pw_copy({self._original(copy)}, {size})" if copy.starts_as_original else f"pw_buffer({size})"
        kind = f"__typeof__({self._unit(copy)})"
        return f"new ({kind})({copy.var.name})" if self._vector(copy) else f"({kind} *)" * self._cpp + call

    def preamble(self) -> list[str]:
        return self._preamble

    def edits(self) -> list[Edit]:
        """The last iteration works on the original, which so ends as it would have."""
        kept = [copy for copy in self._copies if copy.last]
        if not kept:
            return []
        continues = headers.continues(self._site, self._loop)
        lines = [self._hide(copy, f"{continues} ? {copy.name} : {self._kept[copy.name]}") for copy in kept]
        return headers.at_top_of_body(self._site, self._loop, lines)

    @contextmanager
    def in_team(self, writer: Writer) -> Iterator[None]:
        with writer.nested("{", "}"):
            if any(
                copy.starts_as_original or copy.last or copy.reduction or self._whole(copy) for copy in self._copies
            ):
                with self._beside_originals(writer):
                    yield
                return
            for copy in self._copies:
                writer.line(self._hide(copy, self._allocation(copy)))
            yield
            for copy in self._copies:
                writer.line(f"pw_free({copy.var.name});")

    @contextmanager
    def _beside_originals(self, writer: Writer) -> Iterator[None]:
        reduced = [copy for copy in self._copies if copy.reduction]
        index, turn = self._site.fresh("k"), self._site.fresh("turn")
        for copy in self._copies:
            writer.line(f"__typeof__({self._unit(copy)}) *{copy.name} = {self._allocation(copy)};")
            if copy.last:
                writer.line(f"__typeof__({self._unit(copy)}) *{self._kept[copy.name]} = {self._original(copy)};")
        if reduced:
            writer.line(f"long {index}, {turn};")
        for copy in reduced:
            if copy.identity is not None:
                header, _, own = self._elements(copy, index)
                writer.comment("portwright: skip")
                writer.line(f"{header} {own} = {copy.identity};")
        if any(copy.last and copy.first for copy in self._copies):
            writer.directive("barrier")
        with ExitStack() as stack:
            if hidden := [copy for copy in self._copies if not copy.last]:
                stack.enter_context(writer.nested("{", "}"))
            for copy in hidden:
                writer.line(self._hide(copy, copy.name))
            yield
        if reduced:
            writer.comment("Threads merge in turn, so every run gives the same result.")
            writer.directive("for ordered schedule(static, 1)")
            with writer.nested(f"for ({turn} = 0; {turn} < pw_threads(); {turn}++) {{", "}"):
                writer.directive("ordered")
                with writer.nested("{", "}"):
                    for copy in reduced:
                        self._write_merge(writer, copy, index)
        for copy in self._copies:
            writer.line(f"delete {copy.name};" if self._vector(copy) else f"pw_free({copy.name});")

    def _elements(self, copy: Copy, index: str) -> tuple[str, str, str]:
        """A loop over all elements, and that element of the original and of the copy."""
        name, rank = copy.var.name, len(self._levels(copy))
        own = f"(*{copy.name})" if self._whole(copy) else copy.name
        count, element = self._counts[copy.name], name + "[0]" * rank
        if self._vector(copy):
            count = f"(long){name}.size()" + f" * (long)(sizeof {name}[0] / sizeof {element})" * (rank > 1)
        elif self._whole(copy):
            count = f"(long)(sizeof {name} / sizeof {element})"
        elif rank > 1:
            count = f"({count}) * (long)(sizeof {name}[0] / sizeof {element})"
        elif not re.fullmatch(r"\w+", count):
            count = f"(long)({count})"
        elif copy.count is not None and not (isinstance(copy.count.type, t.Scalar) and copy.count.type.signed):
            count = f"(long){count}"
        if rank > 1:
            name, own = (f"((__typeof__({element}) *)&{array}[0])" for array in (name, own))
        return f"for ({index} = 0; {index} < {count}; {index}++)", f"{name}[{index}]", f"{own}[{index}]"

    def _write_merge(self, writer: Writer, copy: Copy, index: str) -> None:
        """Elements that the loop did not change are not stored to: they may not be the array's."""
        assert copy.reduction is not None
        header, original, own = self._elements(copy, index)
        with writer.nested(header):
            match copy.reduction.op:
                case "min" | "max" as op:
                    writer.line(f"if ({own} {'<' if op == 'min' else '>'} {original}) {original} = {own};")
                case op if copy.identity is None:
                    writer.line(f"if ({own} != {original}) {original} = {original} {op} {own};")
                case op:
                    writer.line(f"if ({own} != {copy.identity}) {original} {op}= {own};")


def _names_whole_array(node: t.Expr | t.Stmt, var: t.Var) -> bool:
    match node:
        case t.Intrinsic(args=(t.Ref(var=named), *_)) | t.AddressOf(place=t.Ref(var=named)):
            return named == var
    return False
