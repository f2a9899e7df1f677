"""Where Fortran meets C or C++ in one program.

They pass arguments and name shared data differently, so a callee's effects do not carry over to its caller.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from portwright.ir import tree as t
from portwright.ir.walk import rebuilt, walk
from portwright.source.files import Language

_STREAMS = ("stdin", "stdout", "stderr")


def _is_fortran(function: t.Function) -> bool:
    return function.language is Language.FORTRAN


def _is_mixed(functions: Mapping[str, t.Function]) -> bool:
    return len({_is_fortran(function) for function in functions.values()}) > 1


def _outer_variables(function: t.Function) -> list[t.Var]:
    named = (node.var for node in walk(*function.body) if isinstance(node, t.Ref))
    return [var for var in named if var.storage not in (t.Storage.LOCAL, t.Storage.PARAMETER)]


def _is_formula(function: t.Function, functions: Mapping[str, t.Function]) -> bool:
    """It takes numbers by value and reaches nothing else of the program's."""
    return (
        all(isinstance(parameter.type, t.Scalar) and not parameter.by_reference for parameter in function.parameters)
        and all(var.constant for var in _outer_variables(function))
        and not any(isinstance(node, t.Call) and node.key in functions for node in walk(*function.body))
    )


def may_share_variables(functions: Mapping[str, t.Function]) -> bool:
    """Any global of C's may be a COMMON block or a BIND(C) variable under another name."""
    in_c = (var for one in functions.values() if not _is_fortran(one) for var in _outer_variables(one))
    return _is_mixed(functions) and any(var.exported and var.name not in _STREAMS for var in in_c)


def _called_across(caller: t.Function, functions: Mapping[str, t.Function]) -> set[str]:
    called = {node.key for node in walk(*caller.body) if isinstance(node, t.Call)} & functions.keys()
    return {key for key in called if _is_fortran(functions[key]) != _is_fortran(caller)}


def may_call_back(functions: Mapping[str, t.Function]) -> bool:
    """Then a call into the other language can do more than a library's."""
    callers = (one for one in functions.values() if _called_across(one, functions))
    return _is_mixed(functions) and len(set(map(_is_fortran, callers))) > 1


def kept_apart(functions: dict[str, t.Function]) -> dict[str, t.Function]:
    """Calls into the other language lead nowhere, and what they called has callers out of sight."""
    if not _is_mixed(functions):
        return functions
    entered: set[str] = set()

    def cut(caller: t.Function) -> t.Function:
        across = _called_across(caller, functions)
        entered.update(across)
        hidden = {key for key in across if not _is_formula(functions[key], functions)}

        def retarget(node: Any) -> Any:
            is_hidden = isinstance(node, t.Call) and node.key in hidden
            return replace(node, key=f"{node.key} in another language") if is_hidden else node

        return replace(caller, body=tuple(rebuilt(stmt, retarget) for stmt in caller.body)) if hidden else caller

    callers = {key: cut(function) for key, function in functions.items()}
    return {key: replace(one, address_taken=True) if key in entered else one for key, one in callers.items()}
