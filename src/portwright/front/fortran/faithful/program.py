"""Reads all the files of one program."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from portwright.front.fortran.clauses import whole
from portwright.front.fortran.declarations import scope_of
from portwright.front.fortran.faithful import openmp, units
from portwright.front.fortran.faithful.table import Site, Table
from portwright.front.fortran.library import Library
from portwright.ir.fortran import tree as f
from portwright.source.files import CompileUnit

_RECURSION_LIMIT = 20_000  # a sum of n terms is n levels deep


def read_program(sources: Sequence[CompileUnit], root: Path) -> f.Program:
    """Raises InputError for a file that is not Fortran. What is Fortran but not covered is in the result's `gaps`."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    sources = openmp.awakened(sources)
    library, table = Library(sources), Table()
    files = []
    for source in sources:
        parsed = library.parsed(source)
        if parsed.error:
            raise parsed.error
        made = []
        for unit in parsed.units:
            made += units.read_unit(Site(table, scope_of(unit, parsed.context, None)), unit)
        table.gaps += [f.Gap(one.span, str(whole(one).unreadable())) for one in parsed.context.unreadable]
        closing = tuple(f.Comment(span, text) for span, text in parsed.reader.last_comments)
        path = Path(os.path.relpath(source.path, root)).as_posix()
        files.append(f.File(path, tuple(made), closing, parsed.reader.macros))
    procedures = table.described | table.procedures
    return f.Program(tuple(files), procedures, table.types, table.blocks, tuple(dict.fromkeys(table.gaps)))
