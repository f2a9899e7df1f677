"""The sizes and buffers of blocked loops, and the code that allocates them or else runs the original."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from portwright.analysis.facts import Guard
from portwright.emit.candidate import Knob
from portwright.emit.openmp.nests.bounds import Name, Printer, Sum
from portwright.emit.openmp.nests.printer import TIE, NestPrinter, definitions
from portwright.emit.openmp.nests.tree import Custom, Variable
from portwright.emit.site import Site
from portwright.emit.writer import FortranWriter, Writer
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_type
from portwright.ir.rewriting import printed_as
from portwright.plan.dense.sizes import Size
from portwright.source.files import Language

_FIXED_TYPES = re.compile(r"((un)?signed|char|short|int|long|float|double|(std::)?u?int\d+_t|(std::)?size_t| )*")


@dataclass(frozen=True, slots=True)
class Buffer:
    """Subscripts count from 0 and are given slowest first, in Fortran too. The `leading` ones are already chosen."""

    name: str
    fortran: bool
    leading: tuple[str, ...] = ()

    def at(self, *subscripts: str) -> str:
        if self.fortran:
            return f"{self.name}({', '.join(reversed((*self.leading, *subscripts)))})"
        return self.name + "".join(f"[{subscript}]" for subscript in (*self.leading, *subscripts))


@dataclass(slots=True)
class Workspace:
    """Each thread has one of each of the `fields`, whose sizes are constants. The `arrays` have sizes of the program's.

    `wishes` has every size that may be asked for, and `sizes` those that have been.
    """

    site: Site
    fresh: Callable[[str], str]
    bounds: Printer
    wishes: Mapping[str, Size]
    sizes: dict[str, Size] = field(default_factory=dict)
    fields: dict[str, tuple[t.Scalar, tuple[str, ...]]] = field(default_factory=dict)
    arrays: dict[str, tuple[t.Scalar, tuple[Sum, ...]]] = field(default_factory=dict)
    assumed: dict[str, t.Scalar] = field(default_factory=dict)

    def size(self, wish: str) -> Sum:
        name = self.fresh(wish.upper())
        self.sizes[name] = self.wishes[wish]
        return Sum.of(Name(name, small=True))

    def block(self) -> tuple[str, str, str]:
        """For Fortran: the rows and columns of a block of registers, and the lanes of one."""
        rows, columns, lanes = (self.bounds.text(self.size(f"block_{side}")) for side in ("rows", "columns", "lanes"))
        return rows, columns, lanes

    @property
    def knobs(self) -> Iterator[Knob]:
        return (Knob(name, size.value, size.choices) for name, size in self.sizes.items() if len(size.choices) > 1)

    @property
    def allocates(self) -> bool:
        return bool(self.fields or self.arrays)

    @property
    def threads(self) -> str:
        return self.fresh("threads") if self.site.fortran else "pw_max_threads()"

    @property
    def thread(self) -> str:
        return self.fresh("thread")

    def buffer(self, stem: str, element: t.Scalar, sizes: Sequence[Sum]) -> Buffer:
        """Buffers of one stem, type and shape are one."""
        shape = element, tuple(map(self.bounds.text, sizes))
        name = next(n for n in self._names(stem) if self.fields.setdefault(n, shape) == shape)
        if self.site.fortran:
            return Buffer(f"{self.fresh('work')}({self.thread})%{name}", fortran=True)
        return Buffer(f"{self.fresh('work')}->{name}", fortran=False)

    def array(self, stem: str, element: t.Scalar, sizes: Sequence[Sum], evaluated: bool = False) -> Callable[..., str]:
        """Gives the text of an element from its subscripts, slowest first.

        The sizes are `evaluated` by the original whenever it is entered, or must be harmless to evaluate.
        """
        if not evaluated and not all(re.fullmatch(r"[\w() ]+", name.text) for size in sizes for name in size.names()):
            raise UnprintableError("a size that may only be evaluated under the guard")
        shape = element, tuple(sizes)
        name = next(n for n in self._names(stem) if self.arrays.setdefault(n, shape) == shape)

        def at(*subscripts: str) -> str:
            if self.site.fortran:
                return Buffer(name, fortran=True).at(*subscripts)
            offset = subscripts[0]
            for size, subscript in zip(sizes[1:], subscripts[1:], strict=True):
                length = operand(self._length(size))
                start = "" if offset == "0" else f"{length} + " if offset == "1" else f"{operand(offset)} * {length} + "
                offset = start + operand(subscript)
            return f"{name}[{offset}]"

        return at

    def _length(self, size: Sum) -> str:
        return self.bounds.text(size, wide=not all(name.small for name in size.names()))

    def _names(self, stem: str) -> Iterator[str]:
        return (self.fresh(f"{stem}{number if number > 1 else ''}") for number in range(1, 99))

    def type_name(self, kind: t.Scalar) -> str:
        return print_type(kind, self.site.language)

    def assume(self, kinds: Sequence[t.Scalar]) -> None:
        """Types that are spelled differently must keep their sizes, for the buffers to suit them all."""
        if len({kind.spelling for kind in kinds}) > 1 and not self.site.fortran:
            self.assumed |= {kind.spelling: kind for kind in kinds if not _FIXED_TYPES.fullmatch(kind.spelling)}

    def own(self) -> Custom:
        """Points the running thread at its buffers."""

        def write(printer: NestPrinter) -> None:
            writer = printer.writer
            if not self.allocates:
                return
            if isinstance(writer, FortranWriter):
                writer.line(f"{self.thread} = 0")
                writer.openmp_only(f"{self.thread} = omp_get_thread_num()")
            else:
                writer.line(f"const long {self.thread} = pw_thread();")
                record, work, every = map(self.fresh, ("buffers", "work", "all_work"))
                writer.line(f"struct {record} *const {work} = {every} + {self.thread};")

        return Custom(write, (Variable(self.thread),) if self.site.fortran else ())

    def guard(self, guard: Guard) -> Guard:
        """The guard, and that there is memory."""
        if not self.allocates:
            return guard
        if self.site.fortran:
            test = f"{self.fresh('failed')} == 0"
        else:
            test = " && ".join(f"{name} != 0" for name in (self.fresh("all_work"), *self.arrays))
        allocated = printed_as(test, t.BOOL)
        return replace(guard, conditions=(allocated, *guard.conditions))

    def around(self, code: str) -> str:
        writer = self.site.writer()
        with self._fortran(writer) if isinstance(writer, FortranWriter) else self._c(writer):
            writer.paste(code)
        return writer.text().replace(TIE, " ")

    def _constants(self) -> str:
        return definitions({name: size.value for name, size in self.sizes.items()})

    @contextmanager
    def _c(self, writer: Writer) -> Iterator[None]:
        record, every = f"struct {self.fresh('buffers')}", self.fresh("all_work")
        with writer.nested("{", "}"):
            writer.line(f"enum {{ {self._constants()} }};")
            keyword = "static_assert" if self.site.language is Language.CPP else "_Static_assert"
            for spelling, kind in self.assumed.items():
                writer.line(f'{keyword}(sizeof({spelling}) == {kind.bits // 8}, "the buffers below rely on this");')
            if not self.allocates:
                yield
                return
            with writer.nested(f"{record} {{", "};"):
                for name, (element, sizes) in self.fields.items():
                    kind_name = self.type_name(element)
                    shape = "".join(f"[{size}]" for size in (*sizes[:-1], f"PW_ROW({kind_name}, {sizes[-1]})"))
                    writer.line(f"{kind_name} {name}{shape};")
            writer.line(f"{record} *const {every} = ({record} *) pw_reserve({self.threads}, sizeof({record}));")
            for name, (element, lengths) in self.arrays.items():
                kind_name = self.type_name(element)
                count = " * ".join(operand(self._length(length)) for length in lengths)
                writer.line(f"{kind_name} *const {name} = ({kind_name} *) pw_reserve({count}, sizeof({kind_name}));")
            yield
            for name in (*self.arrays, every):
                writer.line(f"pw_release({name});")

    @contextmanager
    def _fortran(self, writer: FortranWriter) -> Iterator[None]:
        record, work, failed = self.fresh("buffers"), self.fresh("work"), self.fresh("failed")
        rows, columns, _ = self.block() if self.allocates else ("", "", "")
        with writer.nested("block", "end block"):
            writer.openmp_only("use omp_lib, only: omp_get_max_threads, omp_get_thread_num")
            writer.line(f"integer, parameter :: {self.bounds.kind} = selected_int_kind(18)")
            writer.line(f"integer, parameter :: {self._constants()}")
            writer.line(f"integer({self.bounds.kind}) :: {self.threads}")
            if not self.allocates:
                self._count_threads(writer)
                yield
                return
            with writer.nested(f"type {record}", "end type"):
                for name, (element, sizes) in self.fields.items():
                    shape = [
                        f"0:{sizes[-1]} + {columns} - 1",
                        *(f"0:{size} + {rows}" for size in sizes[-2:-1]),
                        *(f"0:{size} - 1" for size in sizes[:-2]),
                    ]
                    writer.line(f"{self.type_name(element)} :: {name}({', '.join(shape)})")
            writer.line(f"type({record}), allocatable :: {work}(:)")
            wanted = [f"{work}(0:{self.threads} - 1)"]
            for name, (element, lengths) in self.arrays.items():
                writer.line(f"{self.type_name(element)}, allocatable :: {name}({', '.join(':' * len(lengths))})")
                wanted.append(f"{name}({', '.join(f'0:{self.bounds.text(n - 1)}' for n in reversed(lengths))})")
            writer.line(f"integer :: {failed}")
            self._count_threads(writer)
            writer.line(f"allocate({', '.join(wanted)}, stat={failed})")
            yield

    def _count_threads(self, writer: FortranWriter) -> None:
        writer.line(f"{self.threads} = 1")
        writer.openmp_only(f"{self.threads} = omp_get_max_threads()")


def operand(text: str) -> str:
    return text if re.fullmatch(r"(\(long\) )?\w+(\(\))?", text) else f"({text})"
