"""Heap copies in Fortran.

    !$omp parallel
    block
      real(kind(work)), allocatable :: pw_work(:)
      allocate(pw_work(lbound(work, 1):ubound(work, 1)))
      associate (work => pw_work)
        !$omp do
        do ...
      end associate
    end block
    !$omp end parallel

An ALLOCATE that fails stops the program with a message.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from portwright.emit.openmp import headers
from portwright.emit.openmp.clauses import operator
from portwright.emit.openmp.copies import Copy
from portwright.emit.site import Site
from portwright.emit.writer import FortranWriter, Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError
from portwright.ir.walk import walk
from portwright.plan.directives import Directive, copied_vars
from portwright.source.edits import Edit

_TYPES = {"int": "integer", "real": "real", "complex": "complex", "bool": "logical"}


def type_of(element: t.Type, example: str) -> str:
    """The type of `example`, without naming a kind that this scope may not see."""
    if isinstance(element, t.Scalar):
        return f"{_TYPES[element.kind]}(kind({example}))"
    if isinstance(element, t.Record) and element.plain:
        return element.spelling if "(" in element.spelling else f"type({element.spelling})"
    raise UnprintableError("a copy of strings or of a type with allocatable parts")


def _array(copy: Copy) -> t.Array:
    kind = copy.var.type.target if isinstance(copy.var.type, t.Pointer) else copy.var.type
    if not isinstance(kind, t.Array):
        raise UnprintableError("a heap copy of a scalar")
    return kind


class FortranCopies:
    def __init__(self, site: Site, directive: Directive, copies: list[Copy]) -> None:
        self._site = site
        self._loop = directive.loop
        self._copies = copies
        self._copied = copied_vars(directive.facts)
        self._ran_last = site.fresh("ran_last")

    def preamble(self) -> list[str]:
        return []

    def edits(self) -> list[Edit]:
        if not any(copy.last for copy in self._copies):
            return []
        line = f"if (.not. ({headers.continues(self._site, self._loop)})) {self._ran_last} = .true."
        return headers.at_top_of_body(self._site, self._loop, [line])

    def _bounds(self, copy: Copy) -> list[str]:
        array, name = _array(copy), copy.var.name
        bounds = [f"lbound({name}, {n}):ubound({name}, {n})" for n in range(1, len(array.dims) + 1)]
        if array.shape == "assumed-size":
            if copy.count is None or any(isinstance(n, t.Ref) and n.var in self._copied for n in walk(copy.count)):
                raise UnprintableError("a copy of unknown size")
            if len(bounds) > 1 and (copy.starts_as_original or copy.last or copy.reduction):
                raise UnprintableError("an assumed-size array whose last column may be cut short")
            lower = f"lbound({name}, {len(bounds)})"
            columns = "".join(f"/max(1, size({name}, {n}))" for n in range(1, len(bounds)))
            bounds[-1] = f"{lower}:{lower} + (({self._site.show(copy.count)}) - 1){columns}"
        return bounds

    def _original(self, copy: Copy) -> str:
        if _array(copy).shape == "assumed-size":
            return f"{copy.var.name}(:ubound({copy.name}, 1))"
        return copy.var.name

    @contextmanager
    def in_team(self, writer: Writer) -> Iterator[None]:
        assert isinstance(writer, FortranWriter)
        reduced = [copy for copy in self._copies if copy.reduction]
        kept = [copy for copy in self._copies if copy.last]
        turn, threads = self._site.fresh("turn"), self._site.fresh("team")
        with writer.nested("block", "end block"):
            if reduced:
                writer.openmp_only("use omp_lib, only: omp_get_num_threads")
                writer.line(f"integer :: {turn}, {threads}")
            if kept:
                writer.line(f"logical :: {self._ran_last}")
            for copy in self._copies:
                array = _array(copy)
                shape = ", ".join(":" * len(array.dims))
                attributes = "allocatable, target" if copy.var.target else "allocatable"
                writer.line(f"{type_of(array.element, copy.var.name)}, {attributes} :: {copy.name}({shape})")
            for copy in self._copies:
                writer.line(f"allocate({copy.name}({', '.join(self._bounds(copy))}))")
                if copy.starts_as_original or copy.last:
                    writer.line(f"{copy.name} = {self._original(copy)}")
                elif copy.reduction:
                    logical = copy.reduction.element.kind == "bool"
                    writer.line(f"{copy.name} = {'.false.' if logical else copy.identity}")
            if kept:
                writer.line(f"{self._ran_last} = .false.")
            names = ", ".join(f"{copy.var.name} => {copy.name}" for copy in self._copies)
            with writer.nested(f"associate ({names})", "end associate"):
                yield
            for copy in kept:
                writer.line(f"if ({self._ran_last}) {self._original(copy)} = {copy.name}")
            if reduced:
                self._write_merge(writer, reduced, turn, threads)

    def _write_merge(self, writer: FortranWriter, reduced: list[Copy], turn: str, threads: str) -> None:
        writer.comment("Threads merge in turn, so every run gives the same result.")
        writer.line(f"{threads} = 1")
        writer.openmp_only(f"{threads} = omp_get_num_threads()")
        writer.directive("do ordered schedule(static, 1)")
        with writer.nested(f"do {turn} = 1, {threads}", "end do"):
            writer.directive("ordered")
            for copy in reduced:
                assert copy.reduction is not None
                original, op = self._original(copy), operator(self._site, copy.reduction)
                merged = f"{op}({original}, {copy.name})" if op.isalpha() else f"{original} {op} {copy.name}"
                writer.line(f"{original} = {merged}")
            writer.directive("end ordered")
        writer.directive("end do")
