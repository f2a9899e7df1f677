"""Drivers for Fortran procedures. Each is a file of its own, since each sees COMMON blocks in its own way."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path as FilePath

from portwright.analysis.program import Analysis
from portwright.front.fortran.constants import fold, size_in_bytes
from portwright.front.fortran.types import element, pointee, rank
from portwright.ir import tree as t
from portwright.ir.printer import UnprintableError, print_expr
from portwright.ir.walk import rebuilt, walk
from portwright.source.files import Language
from portwright.verify.harness.drivers import Driver, DriverFile, UndrivableError
from portwright.verify.harness.fortran_data import INTERFACES, DataWriter, intrinsic_type
from portwright.verify.harness.fortran_flags import set_flags
from portwright.verify.harness.needs import ELEMENT, Role

FLAGS = ("-w", "-O0", "-std=gnu", "-nocpp", "-ffree-form", "-ffree-line-length-none", "-fdollar-ok", "-fno-lto")
_ASSUMED_LENGTH = 16
_BINDS = re.compile(r"(?:.*&\s*\n)*.*\bbind\s*\(", re.IGNORECASE)


def driver_files(drivers: Sequence[Driver]) -> list[DriverFile]:
    return [DriverFile(FilePath(f"{driver.name}.f90"), driver.text, flags=FLAGS) for driver in drivers]


def write_driver(analysis: Analysis, driver: Driver) -> None:
    function = driver.function
    if function.host:
        raise UndrivableError("an internal procedure cannot be called by itself")
    if function.module and not function.use_name:
        raise UndrivableError(f"it is private to the module {function.module}")
    driver.text = _Writer(analysis.program, driver).text()


def binding_of(program: t.Program, function: t.Function) -> str:
    source = program.files[function.span.file].text(function.span)
    return f" bind(c, name='{function.key}')" if _BINDS.match(source) else ""


class _Writer:
    def __init__(self, program: t.Program, driver: Driver) -> None:
        self.program = program
        self.driver = driver
        self.function = driver.function
        self.data = DataWriter(program, driver)
        self.uses: dict[str, str] = {}
        self.declarations: list[str] = []
        self.arguments = {var: f"pw_a{position}" for position, var in enumerate(self.function.parameters)}
        self.names = dict(self.arguments)
        roots = dict.fromkeys(access.place.root for access in driver.needs.accesses)
        self.statics = [var for var in roots if var.storage in (t.Storage.STATIC, t.Storage.THREAD)]

    def text(self) -> str:
        self._note_dimensions()
        commons = self._commons()
        module_variables = self._module_variables()
        for var in sorted(self.arguments, key=lambda var: rank(pointee(var.type))):  # bounds name scalars
            self._argument(var)
        set_flags(self.data, self.driver, self.arguments)
        self._call()
        for var in (*(var for var in self.arguments if var.by_reference), *module_variables):
            self.data.show(self.names[var], var.type, (var.key,), var.name)
        for var, code, count, item in commons:
            if any(path[0] == var.key for path in self.driver.needs.written):
                self.data.show_scalars(code, count, item, var.name)
        head = f"subroutine {self.driver.name}(pw_numbers) bind(c)"
        uses = [f"use {key.split('::')[0]}, only: {name} => {key.split('::')[1]}" for key, name in self.uses.items()]
        own = ["implicit none", "integer(8) :: pw_numbers(0:*), pw_left", INTERFACES]
        return "\n".join([head, *uses, *own, *self.declarations, *self.data.lines, "end subroutine", ""])

    def _used(self, key: str) -> str:
        """The local name for `module::name`."""
        if key.count("::") != 1 or not re.fullmatch(r"[\w$:]+", key):
            raise UndrivableError("it takes a type that is not from a module")
        return self.uses.setdefault(key, f"pw_u{len(self.uses)}")

    def _note_dimensions(self) -> None:
        """An integer that only declares an array's extent, as LDA does, must be no less than the sizes."""
        roles = self.driver.needs.roles
        for var in self.arguments:
            for dim in var.type.dims if isinstance(var.type, t.Array) else ():
                for bound, role in ((dim.upper, Role.LEADING), (dim.lower, Role.START)):
                    for node in walk(bound) if bound else ():
                        if isinstance(node, t.Ref) and roles.get((node.var.key,)) in (None, Role.FLAG):
                            roles[(node.var.key,)] = role
                            if node.var not in self.arguments and node.var not in self.statics:
                                self.statics.append(node.var)

    def _commons(self) -> list[tuple[t.Var, str, str, t.Scalar]]:
        """Each block is declared as bytes. Returns each member with its first byte, count and type."""
        blocks: dict[str, list[tuple[t.Var, int, int]]] = defaultdict(list)
        for var in self.statics:
            if (
                (overlay := var.overlay)
                and overlay.block.startswith("/")
                and overlay.offset is not None
                and overlay.size
            ):
                blocks[overlay.block].append((var, overlay.offset, overlay.size))
        members = []
        for number, (block, views) in enumerate(blocks.items()):
            name, total = f"pw_c{number}", max(offset + size for _, offset, size in views)
            self.declarations += [f"integer(1) :: {name}(0:{total - 1})", f"common {block} {name}"]
            if any(var.storage is t.Storage.THREAD for var, _, _ in views):
                self.declarations.append(f"!$omp threadprivate({block})")
            for var, offset, size in sorted(views, key=lambda view: -view[2]):
                item = element(var.type)
                item = item if isinstance(item, t.Scalar) else t.Scalar("int", 8)
                code, count = f"{name}({offset})", f"{size // (size_in_bytes(item) or 1)}_8"
                path = (var.key, *[ELEMENT] * rank(var.type))
                self.data.fill_scalars(code, count, item, path, alone=not rank(var.type))
                members.append((var, code, count, item))
        return members

    def _module_variables(self) -> list[t.Var]:
        """Those that can be named. One with an initial value other than zero keeps it."""
        initial = {declare.var: declare.value for declare in self.program.statics}
        named = []
        for var in self.statics:
            value = initial.get(var)
            is_set = value is not None and not (isinstance(value, t.Const) and not value.value)
            if var.exported and not var.overlay and not var.constant and var in initial:
                self.names[var] = self._used(var.key)
                named.append(var)
                if not is_set:
                    self.data.make(self.names[var], var.type, (var.key,))
                    continue
            if not var.overlay and (var.key,) in self.driver.needs.roles:
                self.driver.fixed[(var.key,)] = fold(value) or 0
        return named

    def _type(self, of: t.Type, length: str = "") -> str:
        match element(pointee(of)):
            case t.Scalar() as item:
                return intrinsic_type(item)
            case t.Text() as item:
                return f"character({length or fold(item.length) or _ASSUMED_LENGTH})"
            case t.Record() as item:
                return f"type({self._used(item.key)})"
            case t.OtherType(spelling="procedure"):
                raise UndrivableError("it takes a procedure, which cannot be made up")
        raise UndrivableError("it takes a value of a type that cannot be made up")

    def _declare(self, name: str, of: t.Type) -> None:
        """Arrays and records are allocatable, to keep them off the stack."""
        spec, dimensions = self._type(of), rank(pointee(of))
        is_deferred = isinstance(of, t.Pointer) or (isinstance(of, t.Array) and of.shape == "allocatable")
        item = element(pointee(of))
        if is_deferred and isinstance(item, t.Record) and item.spelling.lower().startswith("class"):
            spec = spec.replace("type", "class", 1)
        attribute = ", allocatable, target" if dimensions or isinstance(of, t.Record) else ", target"
        shape = f"({', '.join(':' * dimensions)})" * bool(dimensions)
        self.declarations.append(f"{spec}{', pointer' if isinstance(of, t.Pointer) else attribute} :: {name}{shape}")

    def _argument(self, var: t.Var) -> None:
        name, of, path = self.arguments[var], var.type, (var.key,)
        self._declare(name, of)
        if isinstance(of, t.Array) and of.shape in ("explicit", "assumed-size"):
            bounds = [self._bounds(var, of, position) for position in range(rank(of))]
            self.data.add(f"allocate({name}({', '.join(bounds)}))")
        elif isinstance(of, t.Record) or (isinstance(of, t.Array) and of.shape == "assumed-shape"):
            self.data.allocate(name, of, path)
        self.data.make(name, of, path)

    def _bounds(self, var: t.Var, of: t.Array, position: int) -> str:
        """As declared; where that cannot be spelled here, as far as the subscripts reach."""
        dim, path = of.dims[position], (var.key, *[ELEMENT] * (rank(of) - position))
        reach = self.data.number(lambda case: case.bounds(path, 1)[1])
        return f"{self._spelled(dim.lower) or 1}:{self._spelled(dim.upper) or reach}"

    def _spelled(self, bound: t.Expr | None) -> str:
        def local(node: t.Expr) -> t.Expr:
            if isinstance(node, t.Symbol):
                return t.Const(node.type, node.span, node.value)
            if not isinstance(node, t.Ref):
                return node
            if node.var in self.names:
                return replace(node, var=replace(node.var, name=self.names[node.var]))
            key = node.var.key
            return replace(node, var=replace(node.var, name=self.data.number(lambda case: case.value((key,)))))

        if bound is None or any(isinstance(node, t.Call | t.Opaque) for node in walk(bound)):
            return ""
        try:
            return print_expr(rebuilt(bound, local), Language.FORTRAN)
        except UnprintableError:
            return ""

    def _call(self) -> None:
        function, data = self.function, self.data
        name = self._used(f"{function.module}::{function.use_name}") if function.module else self._interface()
        call = f"{name}({', '.join(self.arguments.values())})"
        if function.result_var:
            self._declare("pw_result", pointee(function.result))
        data.add("call pw_h_begin()")
        data.add("do pw_left = 1, pw_numbers(0)")
        data.add(f"  pw_result = {call}" if function.result_var else f"  call {call}")
        data.add("end do")
        data.add("call pw_h_end()")
        data.add("flush(6)")
        if function.result_var:
            data.show("pw_result", pointee(function.result), ("result",), function.name, always=True)

    def _interface(self) -> str:
        """Declares an external procedure, which may need an explicit interface."""
        function = self.function
        word = "function" if function.result_var else "subroutine"
        binding = binding_of(self.program, function)
        lines = ["interface", f"{word} {function.name}({', '.join(self.arguments.values())}){binding}", "import"]
        lines += [self._dummy(var, name, bool(binding)) for var, name in self.arguments.items()]
        if (result := function.result_var) is not None:
            if isinstance(result.type, t.Array) and result.type.shape == "explicit":
                raise UndrivableError("it is an external function that returns an array")
            lines.append(self._dummy(replace(result, by_reference=True), function.name, False, assumed=False))
        self.declarations += [*lines, f"end {word}", "end interface"]
        return function.name

    def _dummy(self, var: t.Var, name: str, binds: bool, assumed: bool = True) -> str:
        of = pointee(var.type)
        spec = self._type(of, "1" if binds else "*" if assumed and var.by_reference else "")
        if isinstance(item := element(of), t.Record) and item.spelling.lower().startswith("class"):
            spec = spec.replace("type", "class", 1)
        attributes = {
            "pointer": isinstance(var.type, t.Pointer),
            "allocatable": isinstance(of, t.Array) and of.shape == "allocatable",
            "value": not var.by_reference,
            "optional": var.optional,
        }
        shape = ""
        if isinstance(of, t.Array):
            shape = "(*)" if of.shape in ("explicit", "assumed-size") else f"({', '.join(':' * rank(of))})"
        return ", ".join([spec, *(word for word, holds in attributes.items() if holds)]) + f" :: {name}{shape}"
