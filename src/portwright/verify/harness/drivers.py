"""What a language's part of the harness provides.

A driver is a function with C linkage, `void NAME(const long *numbers)`. It makes the arguments of one of the
user's functions, calls it `numbers[0]` times, and prints all that it may have written, with the helpers of main.c.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path as FilePath

from portwright.ir import tree as t
from portwright.verify.harness.inputs import Inputs
from portwright.verify.harness.needs import Needs, Path


class UndrivableError(Exception):
    """No call of this function can be generated; the message says why, as in "it takes a procedure"."""


@dataclass
class Driver:
    """Its writer fills in `text`, and if need be `overlaps`, the number of ways to alias its arguments, and `fixed`."""

    function: t.Function
    name: str
    needs: Needs
    text: str = ""
    overlaps: int = 0
    fixed: dict[Path, int] = field(default_factory=dict)
    slots: list[Callable[[Inputs], int]] = field(default_factory=list)

    def slot(self, number: Callable[[Inputs], int]) -> int:
        """The position in `numbers`, counting from 0, of a value that depends on the case."""
        self.slots.append(number)
        return len(self.slots)


@dataclass(frozen=True)
class DriverFile:
    """A source file to add. It includes those that it `replaces`; `flags` are added for compiling it."""

    path: FilePath
    text: str
    replaces: tuple[FilePath, ...] = ()
    flags: tuple[str, ...] = ()
