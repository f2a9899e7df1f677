"""The port with its loops dealt out in other ways, all of which OpenMP allows it to be given."""

import re
from collections.abc import Mapping
from pathlib import Path

from portwright.pairs.text import code_of, directives, is_fixed_form

# Only a combined construct: separate loops may rely on having the same schedule, as with `nowait`.
_COMBINED = re.compile(rb"\s*(#\s*pragma\s+|[!c*]\$)omp\s+parallel\s*(for|do)\b(?!.*\bschedule\b)", re.DOTALL)
# A bound this large is for speed. A small one may be what makes the loop safe.
_THRESHOLD = re.compile(rb"(?i)\bif\s*\((?:[\w\s*+:.]|\([\w\s*+.-]*\))+>=?\s*(?:\d{3,}|\de\d)\w*\s*\)")
# Under `dynamic`, one thread may take every iteration of a short loop, and a race would go unseen.
_DYNAMIC = re.compile(rb"(?i)\b(schedule\s*\(\s*)dynamic(?=\s*\))")
_CLAUSE = b" schedule(runtime)"


def rescheduled(files: Mapping[Path, bytes]) -> dict[str, bytes]:
    """Loops with no schedule or `dynamic` take it from OMP_SCHEDULE, and thresholds for speed go. Lines stay."""
    edited = {}
    for name, data in files.items():
        lines, code = data.split(b"\n"), code_of(name, data).split(b"\n")
        for numbers, text in directives(name, data):
            for row in (number - 1 for number in numbers):
                line = _THRESHOLD.sub(b"if(.true.)" if text.lstrip()[:1] != b"#" else b"if(1)", code[row].rstrip())
                line = _DYNAMIC.sub(rb"\1runtime", line)
                fits = len(line + _CLAUSE) <= (72 if is_fixed_form(name) else 132) or text.lstrip()[:1] == b"#"
                if row == numbers[-1] - 1 and _COMBINED.match(text) and fits:
                    line += _CLAUSE
                lines[row] = line if line != code[row].rstrip() else lines[row]
        if (new := b"\n".join(lines)) != data:
            edited[str(name)] = new
    return edited
