"""A translation holds the values that its macros had, so a build that gives them others must stop."""

from collections.abc import Iterable

from portwright.ir.fortran import tree as f


def in_cpp(macros: Iterable[f.Macro], in_any_file: Iterable[f.Macro]) -> list[str]:
    """The C++ needs no -D flag, and refuses one that would have changed the Fortran.

    It drops the others, since a name such as `N` would clash with the runtime's.
    """
    pinned = [one for one in macros if one.is_open and (one.value is None or one.is_integer)]
    tests = [f"defined({one.name})" + f" && {_differs(one)}" * one.is_integer for one in pinned]
    spent = {one.name for one in in_any_file if one.is_open and one.value is not None and not one.name.startswith("_")}
    refusals = (line for pair in zip(pinned, tests, strict=True) for line in _refusal(*pair))
    return [*refusals, *(f"#undef {name}" for name in sorted(spent))]


def in_fortran(macros: Iterable[f.Macro]) -> list[str]:
    """For the end of a file that stays, beside C++ that was made from a part of it."""
    lines = []
    for one in macros:
        missing = f"!defined({one.name})" + f" || {_differs(one)}" * one.is_integer
        lines += _refusal(one, f"defined({one.name})" if one.value is None else missing)
    return lines


def _differs(macro: f.Macro) -> str:
    return f"({macro.name}) != {macro.value}"


def _refusal(macro: f.Macro, test: str) -> list[str]:
    state = (
        f"without {macro.name}" if macro.value is None else f"with {macro.name}" + f"={macro.value}" * macro.is_integer
    )
    return [f"#if {test}", f'#error "translated to C++ {state}: to change that, translate the Fortran again"', "#endif"]
