"""What the analysis holds against the code, before runs have had their say."""

from dataclasses import dataclass

from portwright.audit.meetings import Certainty
from portwright.source.edits import Edit
from portwright.source.files import Span


@dataclass(frozen=True)
class Fault:
    """A race that the detector sees between two of `accesses` is this fault again. `function` is a key."""

    code: str
    message: str
    function: str
    variable: str
    span: Span
    other: Span | None
    directive: Span
    certainty: Certainty = Certainty.CERTAIN
    accesses: tuple[Span, ...] = ()
    example: str = ""
    fix: tuple[Edit, ...] = ()
