"""The program that hands native/replay.c's arguments to one side's functions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from portwright.ir import tree as t
from portwright.pairs.calls.signatures import LETTER, Argument, Form, Signature
from portwright.run.project import Project
from portwright.source.files import CompileUnit, Language, encode
from portwright.verify.executable import NATIVE
from portwright.verify.harness import c_drivers, fortran_drivers
from portwright.verify.harness.drivers import UndrivableError
from portwright.verify.harness.fortran_data import intrinsic_type

RESULTS = "pw_results.bin"

Callee = tuple[Signature, Sequence[int | None], int]
"""A function, the position in a call of each of its arguments, and that of an array whose extent the others get."""

_C_HELPERS = """
#ifdef __cplusplus
extern "C" {
#endif
void *pw_argument(int, int, int), *pw_row_argument(int, int, int);
void pw_result(int, const void *, long, int, int);
long pw_extent(int, int, int);
#ifdef __cplusplus
}
#include <vector>
template <class T> static void pw_load(std::vector<T> &v, int position, int kind, int bytes) {
  T *data = (T *)pw_argument(position, kind, bytes);
  v.assign(data, data + pw_extent(position, 0, 1));
}
template <class T> static void pw_load(std::vector<std::vector<T> > &v, int position, int kind, int bytes) {
  T *data = (T *)pw_argument(position, kind, bytes);
  for (long i = 0, length = pw_extent(position, 1, 2); i < pw_extent(position, 0, 2); i++)
    v.push_back(std::vector<T>(data + i * length, data + (i + 1) * length));
}
template <class T> static void pw_save(const std::vector<T> &v, int position, int kind, int bytes) {
  pw_result(position, v.data(), v.size() * sizeof(T) / bytes, kind, bytes);
}
template <class T> static void pw_save(const std::vector<std::vector<T> > &v, int position, int kind, int bytes) {
  std::vector<T> all;
  for (unsigned long i = 0; i < v.size(); i++) all.insert(all.end(), v[i].begin(), v[i].end());
  pw_save(all, position, kind, bytes);
}
#endif
"""
_FORTRAN_HELPERS = """\
interface
function pw_argument(position, kind, bytes) bind(c)
  import
  integer(4), value :: position, kind, bytes
  type(c_ptr) :: pw_argument
end function
function pw_extent(position, dimension, rank) bind(c)
  integer(4), value :: position, dimension, rank
  integer(8) :: pw_extent
end function
subroutine pw_result(position, values, count, kind, bytes) bind(c)
  type(*) :: values(*)
  !GCC$ ATTRIBUTES NO_ARG_CHECK :: values
  integer(4), value :: position, kind, bytes
  integer(8), value :: count
end subroutine
end interface"""


def with_callers(project: Project, program: t.Program, callees: Sequence[Callee]) -> Project:
    """Raises `UndrivableError`."""
    project = replace(project, libraries=(*project.libraries, "-Wl,--wrap=main"))
    by_unit: dict[CompileUnit | None, list[str]] = defaultdict(list)
    for number, callee in enumerate(callees):
        function = callee[0].function
        if function.language is Language.FORTRAN:
            by_unit[None].append(_fortran_caller(number, program, *callee))
        else:
            by_unit[c_drivers.unit_of(project, function)].append(_c_caller(number, *callee))
    for number, (unit, texts) in enumerate(by_unit.items()):
        if unit is None:
            project = project.with_main("pw_caller.f90", encode("\n".join(texts)), flags=fortran_drivers.FLAGS)
        else:
            path = unit.path.with_name(f"pw_caller_{number}{c_drivers.suffix_of(unit)}")
            text = "\n".join([c_drivers.inclusion(unit), _C_HELPERS, *texts])
            project = project.with_main(path, encode(text), [unit.path], flags=["-w"])
    names = [f"pw_caller_{number}" for number in range(len(callees))]
    table = [*(f"void {name}(void);" for name in names), f"void (*const pw_callers[])(void) = {{{', '.join(names)}}};"]
    main = "\n".join([(NATIVE / "replay.c").read_text(), *table, ""])
    return project.with_main("pw_replay.c", encode(main), compare=[RESULTS])


def _c_caller(number: int, signature: Signature, positions: Sequence[int | None], sized: int) -> str:
    function = signature.function
    cpp = function.language is Language.CPP
    before, actuals, after = c_drivers.namespaces_in_scope(function), [], []
    for rank, (argument, position) in enumerate(zip(signature.parameters, positions, strict=False)):
        where = f"{position}, {argument.kind}, {argument.bytes}"
        of = argument.type.target if isinstance(argument.type, t.Pointer) and argument.type.reference else argument.type
        if position is None:
            before.append(f"  {c_drivers.declarator(of, f'pw_{rank}', cpp)} = pw_extent({sized}, 0, 1);")
            actuals.append(f"pw_{rank}")
        elif argument.form is Form.SHAPED:
            before.append(f"  {c_drivers.declarator(of, f'pw_{rank}', cpp)}; pw_load(pw_{rank}, {where});")
            actuals.append(f"pw_{rank}")
            after.append(f"  pw_save(pw_{rank}, {where});")
        elif isinstance(of, t.Pointer):
            cast = f"({c_drivers.declarator(of, '', cpp)})" if cpp else ""
            actuals.append(f"{cast}pw_{'row_' * (argument.form is Form.ROWS)}argument({where})")
        else:
            actuals.append(f"*({c_drivers.declarator(t.Pointer(of), '', cpp)})pw_argument({where})")
    call = f"{c_drivers.qualified_name(function)}({', '.join(actuals)})"
    if result := signature.result:
        where = f"{result.kind}, {result.bytes}"
        if result.form is Form.SHAPED:
            call = f"pw_save({call}, {positions[-1]}, {where})"
        else:
            declared = c_drivers.declarator(result.type, "pw_value", cpp)
            call = f"{declared} = {call}; pw_result({positions[-1]}, &pw_value, {result.parts}, {where})"
    linkage = 'extern "C" ' * cpp
    return "\n".join([f"{linkage}void pw_caller_{number}(void) {{", *before, f"  {call};", *after, "}", ""])


def _fortran_type(argument: Argument, length: str = "1") -> str:
    return f"character({length})" if argument.scalar is LETTER else intrinsic_type(argument.scalar)


def _colons(argument: Argument) -> str:
    return f"({', '.join(':' * len(argument.levels))})" * bool(argument.levels)


def _fortran_caller(
    number: int, program: t.Program, signature: Signature, positions: Sequence[int | None], sized: int
) -> str:
    function, result = signature.function, signature.result
    names = [f"pw_{rank}" for rank in range(len(signature.parameters))]
    declarations, actions = [], []
    for name, argument, position in zip(names, signature.parameters, positions, strict=False):
        rank = len(argument.levels)
        if position is None:
            declarations.append(f"{_fortran_type(argument)} :: {name}")
            actions.append(f"{name} = pw_extent({sized}_4, 0_4, 1_4)")
            continue
        declarations.append(
            f"{_fortran_type(argument)}, pointer{', contiguous' * bool(rank)} :: {name}{_colons(argument)}"
        )
        extents = ", ".join(f"pw_extent({position}_4, {dimension}_4, {rank}_4)" for dimension in reversed(range(rank)))
        source = f"pw_argument({position}_4, {argument.kind}_4, {argument.bytes}_4)"
        actions.append(f"call c_f_pointer({source}, {name}{f', [{extents}]' * bool(rank)})")
    uses = [f"use {function.module}, only: pw_callee => {function.use_name}"] * bool(function.module)
    call = f"{'pw_callee' if uses else function.name}({', '.join(names)})"
    if not uses:
        declarations += _fortran_interface(program, signature, names)
    if result:
        declarations.append(
            f"{_fortran_type(result)}{', allocatable' * bool(result.levels)} :: pw_value{_colons(result)}"
        )
        count = f"{result.parts} * {'size(pw_value, kind=8)' if result.levels else '1_8'}"
        actions += [
            f"pw_value = {call}",
            f"call pw_result({positions[-1]}_4, pw_value, {count}, {result.kind}_4, {result.bytes}_4)",
        ]
    else:
        actions.append(f"call {call}")
    head = [f"subroutine pw_caller_{number}() bind(c)", "use iso_c_binding", *uses, "implicit none", _FORTRAN_HELPERS]
    return "\n".join([*head, *declarations, *actions, "flush(6)", "end subroutine", ""])


def _fortran_interface(program: t.Program, signature: Signature, names: Sequence[str]) -> list[str]:
    function, result = signature.function, signature.result
    if result and result.levels:
        raise UndrivableError("it is an external function that returns an array")
    binding = fortran_drivers.binding_of(program, function)
    word = "function" if result else "subroutine"
    lines = ["interface", f"{word} {function.name}({', '.join(names)}){binding}"]
    for name, argument in zip(names, signature.parameters, strict=True):
        attributes = ", value" * (argument.form is Form.VALUE) + ", optional" * bool(
            argument.var and argument.var.optional
        )
        shape = "(*)" if argument.form is Form.BUFFER else _colons(argument)
        length = "1" if binding or argument.form is Form.VALUE else "*"
        lines.append(f"{_fortran_type(argument, length)}{attributes} :: {name}{shape}")
    lines += [f"{_fortran_type(result)} :: {function.name}"] if result else []
    return [*lines, f"end {word}", "end interface"]
