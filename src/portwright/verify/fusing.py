"""gcc 12 fuses a vectorized complex product, also one written out by hand, whatever -ffp-contract says."""

import platform
import re

from portwright.run.project import Project

UNFUSED_FLAGS = ("-mno-fma", "-mno-avx512f")

_SUBSCRIPTS = re.compile(rb"\[[^][\n]*\]|(?<=\w)\([^()\n]*\)")
_REAL_PART, _IMAGINARY_PART = (
    re.compile(rb"\*[\w.%\s]{1,80}" + sign + rb"[\w.%\s]{1,80}\*") for sign in (b"-", rb"\+")
)


def _own_text(project: Project) -> bytes:
    return b"\n".join(data for path, data in project.files.items() if not path.name.startswith("portwright")).lower()


def unfused_flags(project: Project) -> tuple[str, ...]:
    """Those that prevent it. Code with intrinsics needs the instructions."""
    return UNFUSED_FLAGS if platform.machine() == "x86_64" and b"intrin.h" not in _own_text(project) else ()


def may_multiply_complex(project: Project) -> bool:
    """It names the type, or has both a difference and a sum of two products."""
    text = _own_text(project)
    if b"complex" in text:
        return True
    plain = _SUBSCRIPTS.sub(b"", text).replace(b"->", b".")
    return bool(_REAL_PART.search(plain) and _IMAGINARY_PART.search(plain))
