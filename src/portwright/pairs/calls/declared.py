"""What the user says about a function's inputs, with `--input NAME=VALUES`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from portwright.source.errors import InputError

PATTERNS = ("permutation", "indices", "offsets", "sorted")
_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_BOUND = re.compile(rf"(?:({_NUMBER})|([A-Za-z_]\w*)([-+]\d+)?)")
_REMEDY = f"write NAME=4,8,16 or NAME=LOW..HIGH or NAME=16k or NAME=FILE.npy, or NAME= one of {', '.join(PATTERNS)}"


@dataclass(frozen=True, eq=False)
class Declared:
    """Exactly one of its fields is set. `bounds` may name an integer argument, as in `0..n-1`."""

    choices: tuple[float, ...] = ()
    bounds: tuple[str, ...] = ()
    multiple: int = 0
    pattern: str = ""
    values: NDArray[Any] | None = None

    def limits(self, integers: Mapping[str, int]) -> tuple[float, float]:
        def evaluate(text: str) -> float:
            match = _BOUND.fullmatch(text)
            assert match
            if not match[1] and match[2].lower() not in integers:
                raise InputError(
                    f"--input: {match[2]} is not an integer argument", "name one that is, or give a number"
                )
            return float(match[1]) if match[1] else integers[match[2].lower()] + int(match[3] or 0)

        low, high = map(evaluate, self.bounds)
        return low, max(low, high)


def read_declarations(texts: Sequence[str]) -> dict[str, Declared]:
    """By the argument's name in lower case."""
    found = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        if not name.isidentifier() or (declared := _declared(values)) is None:
            raise InputError(f"--input {text}: this cannot be read", _REMEDY)
        found[name.lower()] = declared
    return found


def _declared(text: str) -> Declared | None:
    if text.endswith(".npy"):
        try:
            values = np.load(text, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"NumPy cannot read it: {error}", "save the array with numpy.save", Path(text)) from None
        return Declared(values=values) if isinstance(values, np.ndarray) and values.dtype.kind in "fiubc" else None
    text = text.replace(" ", "")
    if text in PATTERNS:
        return Declared(pattern=text)
    if re.fullmatch(r"[1-9]\d*k", text):
        return Declared(multiple=int(text[:-1]))
    if re.fullmatch(rf"{_NUMBER}(,{_NUMBER})*", text):
        return Declared(choices=tuple(map(float, text.split(","))))
    bounds = tuple(text.split(".."))
    return Declared(bounds=bounds) if len(bounds) == 2 and all(map(_BOUND.fullmatch, bounds)) else None
