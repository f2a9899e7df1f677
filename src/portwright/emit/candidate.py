"""What an engine hands to the verifier."""

from dataclasses import dataclass

from portwright.ir import tree as t
from portwright.source.edits import Edit
from portwright.source.files import Span


@dataclass(frozen=True, slots=True)
class Change:
    """What a candidate does to one loop, in words for the report."""

    loop_id: str
    action: str


@dataclass(frozen=True, slots=True)
class Knob:
    """A constant that a candidate's `text` and `traced` define as `name = value`, and that the tuner may change.

    The code is right for any mix of its knobs' `choices`, which ascend and hold `value`.
    """

    name: str
    value: int
    choices: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Candidate:
    """New text for a region's span. In C it is one statement unless the region stands directly in a block.

    `traced` is the same code for test builds: thresholds that only serve speed are gone, and `pw_trace(k)`
    is called, outside any parallel construct it adds, whenever the new code for `changes[k]` is about to run.
    `support` holds edits outside the region, such as an `#include`; `headers` names the runtime files needed.
    """

    label: str
    text: str
    traced: str
    changes: tuple[Change, ...]
    reorders: bool = False
    restructures: bool = False
    support: tuple[Edit, ...] = ()
    headers: tuple[str, ...] = ()
    scratch: tuple[t.Var, ...] = ()  # work arrays that it makes private, beyond those in the loops' facts
    flags: tuple[str, ...] = ()  # what the compiler needs to make it fast; it is right without them
    knobs: tuple[Knob, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Region:
    """Adjacent statements that are entered at the top and left at the bottom. Regions never overlap."""

    function: t.Function
    statements: tuple[t.Stmt, ...]
    span: Span
