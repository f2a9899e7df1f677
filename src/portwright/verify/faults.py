"""What a checker saw go wrong in a run, and where."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from portwright.run.project import Project

_HARNESS = re.compile(r"pw_(harness|driver|caller|replay)")


@dataclass(frozen=True)
class Site:
    """`file` is relative to the project's root where it lies under that."""

    file: str
    line: int
    function: str = ""


@dataclass(frozen=True)
class Fault:
    """`tool` names the checker. A race has the `other` access too."""

    code: str
    message: str
    remedy: str
    tool: str
    site: Site | None = None
    other: Site | None = None


def is_generated(file: Path | str | None) -> bool:
    """Whether it is part of a harness."""
    return bool(_HARNESS.match(Path(file or "").name))


def source_named(project: Project, spelled: str) -> Path | None:
    """The user's file that a compiler or a debugger calls `spelled`: a build's paths are those of a copy."""
    parts = Path(os.path.normpath(spelled)).parts
    if not parts or is_generated(spelled):
        return None

    def common_end(name: Path) -> int:
        return max(k for k in range(len(name.parts) + 1) if not k or parts[-k:] == name.parts[-k:])

    best = max(project.files, key=lambda name: (common_end(name), -len(name.parts)), default=None)
    return best if best and common_end(best) and not spelled.startswith("/usr/include/") else None
