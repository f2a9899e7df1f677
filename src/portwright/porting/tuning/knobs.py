"""Other values for a candidate's named sizes."""

import random
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from portwright.emit.candidate import Candidate, Knob

_ATTEMPTS = 200
_STEPS = (-2, -1, -1, 0, 0, 1, 1, 2)


def tunable(candidate: Candidate) -> list[Knob]:
    return [knob for knob in candidate.knobs if len(knob.choices) > 1]


def with_values(candidate: Candidate, values: Mapping[str, int]) -> Candidate:
    text, traced = candidate.text, candidate.traced
    for knob in candidate.knobs:
        definition = re.compile(rf"\b({re.escape(knob.name)} *= *){knob.value}(?![\d.])", re.IGNORECASE)
        text, traced = (definition.sub(rf"\g<1>{values.get(knob.name, knob.value)}", one) for one in (text, traced))
    knobs = tuple(replace(knob, value=values.get(knob.name, knob.value)) for knob in candidate.knobs)
    return replace(candidate, text=text, traced=traced, knobs=knobs)


def nearby(centre: Candidate, seen: Collection[Candidate], chance: random.Random) -> Candidate | None:
    """Sizes near those of `centre`, and further away once the near ones have been seen."""
    for attempt in range(_ATTEMPTS):
        reach, values = 1 + attempt // 40, {}
        for knob in tunable(centre):
            place = knob.choices.index(knob.value) + sum(chance.choices(_STEPS, k=reach))
            values[knob.name] = knob.choices[min(max(place, 0), len(knob.choices) - 1)]
        if (found := with_values(centre, values)) not in seen:
            return found
    return None
