"""C and C++ to the tree, through libclang."""

from pathlib import Path

from portwright.ir import tree as t
from portwright.source.files import CompileUnit


def parse_c(unit: CompileUnit, root: Path) -> t.Program:
    """One translation unit, in this process. Loop ids name files relative to `root`."""
    from portwright.front.c.unit import parse_unit  # loads libclang, which a cached run never needs

    return parse_unit(unit, root).program
