"""The loops and functions that the user names in options."""

import difflib
import re
from collections.abc import Iterator

from portwright.ir import tree as t
from portwright.ir.walk import loops_in
from portwright.run.project import Project
from portwright.source.errors import InputError
from portwright.source.files import encode
from portwright.source.options import Options


def _loops(program: t.Program) -> Iterator[t.Loop | t.While]:
    return (loop for function in program.functions if not function.library for loop in loops_in(*function.body))


def check_names(program: t.Program, options: Options) -> None:
    """A name that matches nothing is an error: passing over it would change what the user asked for."""
    named = {"only": options.only, "exclude": options.exclude, "safe": options.safe}
    lines = {loop.id: loop.span.line for loop in _loops(program)} if any(named.values()) else {}
    for option, ids in named.items():
        for name in ids:
            if name not in lines:
                siblings = [known for known in lines if known.rpartition(":")[0] == name.rpartition(":")[0]]
                near = siblings[:6] or difflib.get_close_matches(name, lines, n=3)
                choices = ", ".join(f"{known} (line {lines[known]})" for known in near)
                remedy = "`portwright analyze` lists the ids" + (f"; the nearest are {choices}" if near else "")
                raise InputError(
                    f"{option}: no loop has the id `{name}`; an id goes stale when its loop changes", remedy
                )
    for name in options.pure:
        word = re.compile(rb"\b%s\b" % re.escape(encode(name.rpartition("::")[2])), re.IGNORECASE)
        if not any(word.search(file.data) for file in program.files.values()):
            raise InputError(f"pure: the sources name no function `{name}`", "check its spelling")


def loops_out_of_reach(program: t.Program, project: Project) -> dict[str, str]:
    """The file of each loop that a port cannot change, by the loop's id."""
    closed = {file for file in program.files if not project.editable(file)}
    return {loop.id: loop.span.file for loop in _loops(program) if loop.span.file in closed} if closed else {}
