"""What a build or a run can read from outside its copy. A cached result is only good while that stays the same."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from portwright.run.sandbox import may_read
from portwright.source.flags import groups
from portwright.source.keys import without_keys

# These differ between two terminals or batch jobs, or steer only Portwright.
_INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|TMPDIR|(COLOR)?TERM|NO_COLOR|COLUMNS|LINES|DISPLAY|WINDOWID|STY|TMUX(_PANE)?"
    r"|(PORTWRIGHT|SSH|TERM|XDG_SESSION|SLURMD?|SRUN|PBS|LSB|GITHUB|RUNNER|CI|VSCODE)_\w+"
    r"|HOSTNAME|JOB_ID|INVOCATION_ID|JOURNAL_STREAM"
)
# Not where `fopen` only writes the file: a log would make every run look new.
_QUOTED_PATH = re.compile(rb"""["'](/[^"'\n\0]{1,1000})["'](?!\s*,\s*"[wa]b?")""")
_BARE_PATH = re.compile(r"""(?<![\w./])/[^\s"';&|<>()\0]+""")
_NO_DATA = re.compile(r"/(proc|sys|dev(?!/shm/))/")


def variables(sources: Iterable[bytes], commands: Iterable[str | None]) -> list[tuple[str, str]]:
    """An incidental one counts only if a string in the sources, or a command, names it."""
    named = {os.fsdecode(name) for text in sources for name in re.findall(rb"""["'](\w\w+)["']""", text)}
    named.update(name for line in filter(None, commands) for name in re.findall(r"\$\{?(\w+)", line))
    every = without_keys(os.environ).items()
    return sorted((name, value) for name, value in every if name in named or not _INCIDENTAL.fullmatch(name))


def named_files(sources: Iterable[bytes], commands: Iterable[str | None]) -> set[Path]:
    """The files that strings in the sources, or words of the commands, name by a full path."""
    lines = list(filter(None, commands))
    names = {os.fsdecode(name) for text in (*sources, *map(os.fsencode, lines)) for name in _QUOTED_PATH.findall(text)}
    names.update(name for line in lines for name in _BARE_PATH.findall(line))
    return {Path(name) for name in names if not _NO_DATA.match(name) and _is_readable(name)}


def library_files(linked: Sequence[str]) -> Iterator[Path]:
    """Those that `-l` can find in a folder of `-L`."""
    words = ["".join(group) for group in groups(linked)]
    folders, names = ([word[2:] for word in words if word.startswith(flag)] for flag in ("-L", "-l"))
    files = (Path(folder, f"lib{name}{suffix}") for folder in folders for name in names for suffix in (".a", ".so"))
    return filter(_is_readable, files)


def _is_readable(path: Path | str) -> bool:
    return os.access(path, os.R_OK) and may_read(path)
