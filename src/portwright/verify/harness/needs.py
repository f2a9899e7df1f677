"""What a function expects of its inputs, read from its trace: which integers are sizes, strides, indices or flags."""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, IntEnum

from portwright.analysis.poly import Atom, Poly
from portwright.analysis.trace import Access, Field, Place, Sub, Through, Trace

Path = tuple[str, ...]
"""A variable's key, then a field's name, `POINTER` or `ELEMENT` for each step. A pointer's target is an element."""
POINTER = "*"
ELEMENT = "[]"
SIZE = "(size)"  # last step of the path that stands for the extent that `size()` or `len()` asks about


class Role(Enum):
    SIZE = "a loop's bound"
    LEADING = "the length of a row in a flattened array"
    STEP = "a stride"
    START = "a first index or an offset"
    FLAG = "only tested"


class Content(IntEnum):
    """What an array is filled with; the numbers are those of main.c."""

    NUMBERS = 0
    INDICES = 1
    OFFSETS = 2  # the row starts of a sparse matrix
    COUNTS = 3


def path_of(place: Place) -> Path:
    steps = (
        step.name if isinstance(step, Field) else POINTER if isinstance(step, Through) else ELEMENT
        for step in place.steps
        if isinstance(step, Field | Through | Sub)
    )
    return place.root.key, *steps


def input_path(atom: Atom) -> Path | None:
    """The input that an atom reads."""
    if atom.place is None or (atom.kind != "load" and atom.op not in ("size", "len", "ubound")):
        return None
    return path_of(atom.place) if atom.kind == "load" else (*path_of(atom.place), SIZE)


class Needs:
    """`roles` is for integers with one value, `contents` for integer arrays, and `tested` holds the values at
    which a condition changes. `accesses` are those that a caller can see."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.accesses = [access for access in trace.accesses if not trace.is_local(access.place)]
        self.written = {path_of(access.place) for access in self.accesses if access.write}
        self.touched = {
            path[:end] for a in self.accesses for path in [path_of(a.place)] for end in range(len(path) + 1)
        }
        self.tested: dict[Path, list[int]] = defaultdict(list)
        self.settings = 0  # further variants that a driver asks for, to try each setting of its flags
        self._uses: dict[Path, set[Role]] = defaultdict(set)
        self._varying: set[Path] = set()
        for access in trace.accesses:
            self._note(access)
        self.roles = {path: _role(uses) for path, uses in self._uses.items() if path not in self._varying}
        self.contents = {path: _content(self._uses[path]) for path in self._varying}

    def _note(self, access: Access) -> None:
        for scope in access.when.loops:
            falls = (scope.step.constant or 1) < 0
            self._use(scope.first, Role.SIZE if falls else Role.START)
            self._use(scope.last, Role.START if falls else Role.SIZE)
            self._use(scope.step, Role.STEP)
        for subscript in filter(None, access.place.subscripts):
            several = len({atom for atom in subscript.parts() if atom.level}) > 1
            for monomial in subscript.terms:
                scales = any(atom.level for atom in monomial)
                for atom in monomial:
                    role = (Role.LEADING if several else Role.STEP) if scales and not atom.level else Role.START
                    self._use(Poly.of(atom), role)
        for condition in access.when.conditions:
            self._use(condition, Role.FLAG)
            for path, value in _thresholds(condition):
                if value not in self.tested[path]:
                    self.tested[path].append(value)

    def _use(self, poly: Poly, role: Role) -> None:
        for atom in poly.atoms():
            if (path := input_path(atom)) is not None:
                self._uses[path].add(Role.SIZE if path[-1] == SIZE else role)
                if atom.kind == "load" and atom.level:
                    self._varying.add(path)
            elif atom.op in ("%", "/", "floordiv") and atom.args[0].level:
                self._use(atom.args[0], role)
                self._use(atom.args[1], Role.SIZE)
            else:
                for argument in atom.args:
                    self._use(argument, role)


def _role(uses: set[Role]) -> Role:
    if {Role.SIZE, Role.STEP} <= uses and Role.LEADING not in uses and Role.START in uses:
        return Role.STEP  # a block size, as in `for (i = b; i < b + step; i++)`
    return next(role for role in Role if role in uses)


def _content(uses: set[Role]) -> Content:
    if Role.SIZE in uses:
        return Content.OFFSETS if Role.START in uses else Content.COUNTS
    return Content.NUMBERS if uses == {Role.FLAG} else Content.INDICES


def _thresholds(condition: Poly) -> Iterator[tuple[Path, int]]:
    for test in condition.parts():
        if test.op in ("==0", ">=0"):
            terms = dict(test.args[0].terms)
            constant = terms.pop((), 0)
            match list(terms.items()):
                case [((atom,), factor)] if (path := input_path(atom)) is not None:
                    yield path, -constant // factor
