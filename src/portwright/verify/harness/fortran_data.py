"""Fortran statements that allocate, fill and print a value of any type."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from portwright.analysis.trace import Sub
from portwright.front.fortran.constants import fold
from portwright.front.fortran.types import KEYWORDS, element, kind_number, pointee, rank
from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.verify.harness.drivers import Driver, UndrivableError
from portwright.verify.harness.inputs import Inputs
from portwright.verify.harness.needs import ELEMENT, POINTER, SIZE, Content, Path, Role, path_of

_DEEPEST = 12
_KINDS = {"int": 0, "real": 2, "complex": 2, "bool": 3}  # as in main.c
INTERFACES = """\
interface
subroutine pw_h_set(values, count, kind, bytes, number) bind(c)
  type(*) :: values(*)
  !GCC$ ATTRIBUTES NO_ARG_CHECK :: values
  integer(8), value :: count, number
  integer(4), value :: kind, bytes
end subroutine
subroutine pw_h_fill(values, count, kind, bytes, content) bind(c)
  type(*) :: values(*)
  !GCC$ ATTRIBUTES NO_ARG_CHECK :: values
  integer(8), value :: count
  integer(4), value :: kind, bytes, content
end subroutine
subroutine pw_h_print(label, values, count, kind, bytes) bind(c)
  character :: label(*)
  type(*) :: values(*)
  !GCC$ ATTRIBUTES NO_ARG_CHECK :: values
  integer(8), value :: count
  integer(4), value :: kind, bytes
end subroutine
subroutine pw_h_begin() bind(c)
end subroutine
subroutine pw_h_end() bind(c)
end subroutine
end interface"""


class DataWriter:
    """Each method takes the `code` that names an object, the object's type, and its path in the trace."""

    def __init__(self, program: t.Program, driver: Driver) -> None:
        self.lines: list[str] = []
        self._records = program.records
        self._driver = driver
        self._needs = needs = driver.needs
        self._depth = 0
        self._inside: list[str] = []
        self._shaped = {path[:-1] for path in needs.roles if path[-1] == SIZE}
        for access in needs.accesses:
            place = access.place
            ends = [end for end, step in enumerate(place.steps) if isinstance(step, Sub) and step.value is None]
            self._shaped |= {path_of(place), *(_without_elements(path_of(place.prefix(end))) for end in ends)}
        opaque = (node for node in walk(*driver.function.body) if isinstance(node, t.Opaque))
        places = (place for node in opaque if node.reason == "an ALLOCATE statement" for place in node.writes)
        self._allocated_inside = {_last_step(place) for place in places}

    def number(self, of_case: Callable[[Inputs], int]) -> str:
        return f"pw_numbers({self._driver.slot(of_case)})"

    def add(self, line: str) -> None:
        self.lines.append("  " * self._depth + line)

    @contextmanager
    def _nested(self, opening: str, closing: str) -> Iterator[None]:
        self.add(opening)
        self._depth += 1
        yield
        self._depth -= 1
        self.add(closing)

    def _each_element(self, code: str, dimensions: int, visit: Callable[[str], None], done: Sequence[str] = ()) -> None:
        if len(done) == dimensions:
            return visit(f"{code}({', '.join(done)})" if done else code)
        index, dim = f"pw_i{self._depth}", len(done) + 1
        with self._nested("block", "end block"):
            self.add(f"integer(8) :: {index}")
            with self._nested(f"do {index} = lbound({code}, {dim}), ubound({code}, {dim})", "end do"):
                self._each_element(code, dimensions, visit, (*done, index))
        return None

    def make(self, code: str, of: t.Type, path: Path) -> None:
        """Allocates the object if that is its owner's job, and fills it."""
        is_pointer = isinstance(of, t.Pointer)
        if is_pointer or (isinstance(of, t.Array) and of.shape == "allocatable"):
            if isinstance(element(pointee(of)), t.OtherType):
                return
            self.add(f"nullify({code})" if is_pointer else f"if (allocated({code})) deallocate({code})")
            is_left_alone = len(path) > _DEEPEST or (len(path) > 1 and not self._is_used(path, is_pointer))
            if is_left_alone or path[-1] in self._allocated_inside:
                return
            of, path = _target(of, path)
            self.allocate(code, of, path)
        self.fill(code, of, path)

    def _is_used(self, path: Path, is_pointer: bool) -> bool:
        copied = not is_pointer and any(path[:end] in self._shaped for end in range(len(path)))
        return path in self._needs.touched or (copied and len(self._inside) == len(set(self._inside)))

    def allocate(self, code: str, of: t.Type, path: Path) -> None:
        """For an array whose shape the caller chooses."""
        bounds = []
        for position, dim in enumerate(of.dims if isinstance(of, t.Array) else ()):
            first, last = self._chosen_bounds(path, (*path, *[ELEMENT] * (rank(of) - position)), dim)
            bounds.append(f"{first}:{last}")
        self.add(f"allocate({code}({', '.join(bounds)}))" if bounds else f"allocate({code})")

    def _chosen_bounds(self, array: Path, dimension: Path, dim: t.Dim) -> tuple[str, str]:
        """Array syntax needs equal extents and subscripts need room, so the cases take turns at each."""
        declared = fold(dim.lower)

        def bounds(case: Inputs) -> tuple[int, int]:
            first, last = case.bounds(dimension, 1)
            first = first if declared is None else declared
            if case.variant % 4 == 1:
                return first, first + largest_size(self._driver, case) + 2
            if case.variant % 4 == 3 or array in self._shaped:
                return 1, case.size
            return first, last

        return self.number(lambda case: bounds(case)[0]), self.number(lambda case: bounds(case)[1])

    def fill(self, code: str, of: t.Type, path: Path) -> None:
        item, inner = element(of), (*path, *[ELEMENT] * rank(of))
        if isinstance(item, t.Scalar):
            self.fill_scalars(code, _count(code, of), item, inner, alone=not rank(of))
        elif isinstance(item, t.Text):
            self.add(f"{code} = 'portwright'")
        elif isinstance(item, t.Record):

            def fill_fields(one: str) -> None:
                for name, field in self._records.get(item.key, ()):
                    self.make(f"{one}%{name}", field, (*inner, name))

            self._inside.append(item.key)
            self._each_element(code, rank(of), fill_fields)
            self._inside.pop()

    def fill_scalars(self, code: str, count: str, of: t.Scalar, path: Path, *, alone: bool) -> None:
        where = f"{code}, {_layout(count, of)}"
        if of.kind == "int" and (path in self._needs.roles or (alone and path not in self._needs.contents)):
            self.add(f"call pw_h_set({where}, {self.number(lambda case: case.value(path))})")
        else:
            self.add(f"call pw_h_fill({where}, {self._needs.contents.get(path, Content.NUMBERS).value}_4)")

    def show(self, code: str, of: t.Type, path: Path, label: str, *, always: bool = False) -> None:
        """Prints the parts that may have been written."""
        written = self._needs.written
        always = always or path in written
        if len(path) > _DEEPEST or not (always or any(one[: len(path)] == path for one in written)):
            return
        if isinstance(of, t.Pointer):
            if any(one[: len(path) + 1] == (*path, POINTER) for one in written) or len(path) == 1:
                with self._nested(f"if (associated({code})) then", "end if"):
                    self._show_present(code, *_target(of, path), label, always and len(path) == 1)
        elif isinstance(of, t.Array) and of.shape == "allocatable":
            with self._nested(f"if (allocated({code})) then", "end if"):
                self._show_present(code, of, path, label, always)
        else:
            self._show_present(code, of, path, label, always)

    def _show_present(self, code: str, of: t.Type, path: Path, label: str, always: bool) -> None:
        item, inner = element(of), (*path, *[ELEMENT] * rank(of))
        if isinstance(item, t.Scalar):
            self.show_scalars(code, _count(code, of), item, label)
        elif isinstance(item, t.Text):
            self.show_scalars(code, f"len({code}, 8) * {_count(code, of)}", t.Scalar("int", 8), label)
        elif isinstance(item, t.Record) and self._inside.count(item.key) < 2:
            whole = always or inner in self._needs.written

            def show_fields(one: str) -> None:
                for name, field in self._records.get(item.key, ()):
                    self.show(f"{one}%{name}", field, (*inner, name), f"{label}%{name}", always=whole)

            self._inside.append(item.key)
            self._each_element(code, rank(of), show_fields)
            self._inside.pop()

    def show_scalars(self, code: str, count: str, of: t.Scalar, label: str) -> None:
        self.add(f"call pw_h_print('{label}' // achar(0), {code}, {_layout(count, of)})")


def largest_size(driver: Driver, case: Inputs) -> int:
    sizes = (case.value(path) for path, role in driver.needs.roles.items() if role is Role.SIZE and path[-1] != SIZE)
    return max([case.size, *sizes])


def intrinsic_type(of: t.Scalar) -> str:
    return f"{KEYWORDS[of.kind]}({kind_number(of)})"


def _target(of: t.Type, path: Path) -> tuple[t.Type, Path]:
    if not isinstance(of, t.Pointer):
        return of, path
    return of.target, (*path, POINTER) if rank(of.target) else (*path, POINTER, ELEMENT)


def _without_elements(path: Path) -> Path:
    return _without_elements(path[:-1]) if path[-1] == ELEMENT else path


def _last_step(place: t.Expr) -> str:
    return place.name if isinstance(place, t.Member) else place.var.key if isinstance(place, t.Ref) else ""


def _count(code: str, of: t.Type) -> str:
    return f"size({code}, kind=8)" if rank(of) else "1_8"


def _layout(count: str, of: t.Scalar) -> str:
    """main.c's count, kind and size."""
    number = kind_number(of)
    if number == 16:
        raise UndrivableError(f"it uses {intrinsic_type(of)} data, which the harness cannot make up")
    parts = f"2 * {count}" if of.kind == "complex" else count
    return f"{parts}, {_KINDS[of.kind]}_4, {16 if number == 10 else number}_4"
