"""Matches an intrinsic's arguments with its dummies."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from portwright.front.fortran.clauses import NotUnderstoodError

_Value = TypeVar("_Value")


def by_dummy(
    name: str, dummies: list[str], arguments: Sequence[tuple[str, _Value]], is_logical: Callable[[_Value], bool]
) -> dict[str, _Value]:
    """A logical argument in the place of DIM is the MASK."""
    if not dummies:
        return {str(position): value for position, (_, value) in enumerate(arguments)}
    given: dict[str, _Value] = {}
    waiting = list(dummies)
    for keyword, value in arguments:
        if not keyword and waiting[:2] == ["dim", "mask"] and is_logical(value):
            waiting.pop(0)
        dummy = keyword if keyword and len(dummies) > 1 else waiting.pop(0) if waiting else ""
        if dummy not in dummies:
            raise NotUnderstoodError(f"`{name}` with these arguments")
        given[dummy] = value
    return {dummy: given[dummy] for dummy in dummies if dummy in given}
