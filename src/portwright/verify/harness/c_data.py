"""C and C++ statements that fill and print a value of any type."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from portwright.ir import tree as t
from portwright.ir.walk import walk
from portwright.verify.harness.drivers import Driver, UndrivableError
from portwright.verify.harness.inputs import Inputs
from portwright.verify.harness.needs import ELEMENT, POINTER, SIZE, Content, Path, path_of

_DEEPEST = 12


@dataclass(frozen=True)
class Handle:
    """A pointer that could be made to overlap another."""

    code: str
    type: t.Pointer
    path: Path


class DataWriter:
    def __init__(self, program: t.Program, driver: Driver) -> None:
        self.lines: list[str] = []
        self.handles: list[Handle] = []
        self._records = program.records
        self._driver = driver
        self._needs = driver.needs
        self._loops = 0
        self._inside: list[str] = []
        members = [n for f in program.functions for n in walk(*f.body) if isinstance(n, t.Member)]
        self._used = {member.name for member in members}
        self._unaddressable = {m.name for m in members if m.overlaps and isinstance(m.type, t.Scalar)}

    def number(self, of_case: Callable[[Inputs], int]) -> str:
        return f"pw_numbers[{self._driver.slot(of_case)}]"

    def add(self, line: str) -> None:
        self.lines.append("  " * (self._loops + 1) + line)

    @contextmanager
    def _each(self, first: str, last: str) -> Iterator[str]:
        index = f"pw_i{self._loops}"
        self.add(f"{{ long {index}; for ({index} = {first}; {index} <= {last}; {index}++) {{")
        self._loops += 1
        yield index
        self._loops -= 1
        self.add("} }")

    def fill(self, code: str, type_: t.Type, path: Path) -> None:
        """The object `code` exists and is zero."""
        flat = _flat(type_, path)
        if flat is not None:
            self._fill_scalars(f"&{code}", _count(f"sizeof({code})", flat[0]), *flat, alone=flat[1] == path)
        elif isinstance(type_, t.Pointer):
            self._fill_pointer(code, type_, path)
        elif isinstance(type_, t.Array):
            if type_.shape == "vector":
                self.add(f"pw_h_resize({code}, {self.number(lambda case: _length(case, path))});")
            if type_.shape == "vector" and (flat := _flat(type_.element, (*path, ELEMENT))):
                self._fill_scalars(f"{code}.data()", _count(f"{code}.size() * sizeof({code}[0])", flat[0]), *flat)
            else:
                with self._each("0", _last(code, type_)) as index:
                    self.fill(f"{code}[{index}]", type_.element, (*path, ELEMENT))
        elif isinstance(type_, t.Record):
            self._inside.append(type_.key)
            for name, field in self._fields(type_):
                if name in self._unaddressable and isinstance(field, t.Scalar):
                    self.add(f"{code}.{name} = 1;")
                else:
                    self.fill(f"{code}.{name}", field, (*path, name))
            self._inside.pop()

    def _fields(self, record: t.Record) -> list[tuple[str, t.Type]]:
        """Those that the program names; nothing else says which are bit fields."""
        named = [(name, type_) for name, type_ in self._records.get(record.key, ()) if name in self._used]
        fields = [(name, type_) for name, type_ in named if not (isinstance(type_, t.Pointer) and type_.reference)]
        return fields[:1] if record.union else fields

    def _fill_scalars(self, address: str, count: str, scalar: t.Scalar, path: Path, *, alone: bool = False) -> None:
        where = f"{address}, {count}, {_layout(scalar)}"
        one_value = path in self._needs.roles or (
            alone and ELEMENT not in path[3:] and path not in self._needs.contents
        )
        if scalar.kind == "int" and one_value:
            self.add(f"pw_h_set({where}, {self.number(lambda case: case.value(path))});")
        else:
            self.add(f"pw_h_fill({where}, {self._needs.contents.get(path, Content.NUMBERS).value});")

    def _fill_pointer(self, code: str, pointer: t.Pointer, path: Path) -> None:
        target, inner = pointer.target, (*path, POINTER, ELEMENT)
        followed = (*path, POINTER) in self._needs.touched
        if isinstance(target, t.Record) and target.spelling.endswith("FILE"):
            self.add(f"pw_h_point(&{code}, stdout);")
            return
        if target == t.VOID and followed:
            self._fill_untyped(code, inner)
            return
        if isinstance(target, t.OtherType) or (isinstance(target, t.Record) and not self._records.get(target.key)):
            if len(path) == 1 and target != t.VOID:
                raise UndrivableError(f"it takes a pointer to {target.spelling}, which cannot be made up")
            return
        endless = isinstance(target, t.Record) and target.key in self._inside
        if len(path) > _DEEPEST or (not followed and (endless or len(path) > 4)):
            return
        first = self.number(lambda case: case.bounds(inner)[0])
        last = self.number(lambda case: case.bounds(inner)[1] if followed or not isinstance(target, t.Record) else 0)
        self.add(f"pw_h_point(&{code}, pw_h_allocate({first}, {last}, sizeof(*{code})));")
        is_member_of_argument = self._loops == 1 and len(path) > 3 and path[1:3] == (POINTER, ELEMENT)
        if not self._loops or is_member_of_argument:
            self.handles.append(Handle(code.replace("pw_i0", "0"), pointer, path))
        if flat := _flat(target, inner):
            count = _count(f"({last} - {first} + 1) * sizeof(*{code})", flat[0])
            self._fill_scalars(f"{code} + {first}", count, *flat)
            if not pointer.const_target:
                self.add(f"pw_h_keep({_label(code)}, {code} + {first}, {count}, {_layout(flat[0])});")
            if flat[0].bits == 8 and pointer.const_target and flat[0].spelling == "char":
                self.add(f"if ({last} >= {first}) pw_h_set({code} + {last}, 1, {_layout(flat[0])}, 0);")
        else:
            with self._each(first, last) as index:
                self.fill(f"{code}[{index}]", target, inner)

    def _fill_untyped(self, code: str, inner: Path) -> None:
        """A `void *` holds what the function reads through it."""
        seen = (a.type for a in self._needs.accesses if path_of(a.place)[: len(inner) - 1] == inner[:-1])
        scalar = next((each for each in seen if isinstance(each, t.Scalar)), t.Scalar("real", 64))
        last = self.number(lambda case: case.bounds(inner)[1])
        count = _count(f"({last} + 1) * {scalar.bits // 8}", scalar)
        self.add(f"pw_h_point(&{code}, pw_h_allocate(0, {last}, {scalar.bits // 8}));")
        self._fill_scalars(code, count, scalar, inner)
        self.add(f"pw_h_keep({_label(code)}, {code}, {count}, {_layout(scalar)});")

    def show(self, code: str, type_: t.Type, path: Path) -> None:
        """Prints the object after the call. The buffers of scalars that `fill` made are printed without this."""
        flat = _flat(type_, path)
        if flat is not None:
            self._show_scalars(code, f"&{code}", f"sizeof({code})", flat[0])
        elif isinstance(type_, t.Array):
            if type_.shape == "vector" and (flat := _flat(type_.element, path)):
                self._show_scalars(code, f"{code}.data()", f"{code}.size() * sizeof({code}[0])", flat[0])
            else:
                with self._each("0", _last(code, type_)) as index:
                    self.show(f"{code}[{index}]", type_.element, (*path, ELEMENT))
        elif isinstance(type_, t.Record):
            for name, field in self._fields(type_):
                if name in self._unaddressable and isinstance(field, t.Scalar):
                    self.add(f'printf("%s: %.17g\\n", {_label(code + "." + name)}, (double){code}.{name});')
                else:
                    self.show(f"{code}.{name}", field, (*path, name))
        elif isinstance(type_, t.Pointer):
            self._show_targets(code, type_, (*path, POINTER, ELEMENT))

    def _show_targets(self, code: str, pointer: t.Pointer, inner: Path) -> None:
        holder = inner[:-2]
        written = any(path[: len(inner) - 1] == inner[:-1] for path in self._needs.written)
        made_by_callee = holder in self._needs.written and len(holder) > 1
        if (
            written
            and not isinstance(pointer.target, t.OtherType)
            and (made_by_callee or not _flat(pointer.target, inner))
        ):
            last = self.number(lambda case: case.bounds(inner)[1])
            self.add(f"if ({code})")
            self.show_range(code, pointer.target, inner, last)

    def show_range(self, code: str, element: t.Type, path: Path, last: str) -> None:
        if flat := _flat(element, path):
            self._show_scalars(code, code, f"({last} + 1) * sizeof(*{code})", flat[0])
        else:
            with self._each("0", last) as index:
                self.show(f"{code}[{index}]", element, path)

    def _show_scalars(self, code: str, address: str, size: str, scalar: t.Scalar) -> None:
        self.add(f"pw_h_print({_label(code)}, {address}, {_count(size, scalar)}, {_layout(scalar)});")


def _flat(type_: t.Type, path: Path) -> tuple[t.Scalar, Path] | None:
    """The scalars that a type is a solid block of, and their path."""
    while isinstance(type_, t.Array) and type_.shape != "vector":
        type_, path = type_.element, (*path, ELEMENT)
    return (type_, path) if isinstance(type_, t.Scalar) else None


def _part_bytes(scalar: t.Scalar) -> int:
    return scalar.bits // (16 if scalar.kind == "complex" else 8)


def _layout(scalar: t.Scalar) -> str:
    """main.c's kind and size."""
    kind = {"int": int(not scalar.signed), "real": 2, "complex": 2, "bool": 3}[scalar.kind]
    return f"{kind}, {_part_bytes(scalar)}"


def _count(size: str, scalar: t.Scalar) -> str:
    return f"(long)({size}) / {_part_bytes(scalar)}"


def _last(code: str, array: t.Array) -> str:
    if array.shape == "explicit":
        return f"(long)(sizeof({code}) / (sizeof({code}[0]) + !sizeof({code}[0]))) - 1"
    return f"(long){code}.size() - 1"


def _length(case: Inputs, path: Path) -> int:
    asked = case.values.get((*path, SIZE))
    return case.bounds((*path, ELEMENT))[1] + 1 if asked is None else asked


def _label(code: str) -> str:
    name = code.replace("(*", "").replace(")", "").replace("pw_arg_", "").replace("pw_result", "(returned)")
    while "[pw_i" in name:
        start = name.index("[pw_i")
        name = name[:start] + "[.]" + name[name.index("]", start) + 1 :]
    return json.dumps(name.encode("ascii", "replace").decode())
