"""What `verify --strength` adds to the report."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Outcome = Literal["caught", "crashed", "masked", "undecided"]


class _Result(BaseModel):
    model_config = ConfigDict(frozen=True)


class PlantedFault(_Result):
    """`detail` says how it was noticed; `advice` is for one that was not."""

    kind: str
    file: str
    line: int
    change: str
    outcome: Outcome
    detail: str = ""
    advice: str = ""


class Strength(_Result):
    """`possible` faults could have been planted. Those `discarded` did not compile, and count for nothing."""

    seed: int
    possible: int
    discarded: int
    caught: int
    crashed: int
    masked: int
    undecided: int
    faults: list[PlantedFault]
    summary: str
