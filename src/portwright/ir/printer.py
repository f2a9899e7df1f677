"""Expressions as source text."""

from portwright.ir import printer_c, printer_fortran
from portwright.ir import tree as t
from portwright.ir.printing import UnprintableError
from portwright.source.files import Language

__all__ = ["UnprintableError", "print_expr", "print_type"]


def print_expr(expr: t.Expr, language: Language) -> str:
    """Text with the value of `expr`, computed in the type of each node. Raises `UnprintableError`."""
    if language is Language.FORTRAN:
        return printer_fortran.show(expr).text
    return printer_c.CPrinter(cpp=language is Language.CPP).show(expr).text


def print_type(scalar: t.Scalar, language: Language) -> str:
    if language is Language.FORTRAN:
        return printer_fortran.type_name(scalar)
    return printer_c.CPrinter(cpp=language is Language.CPP).type_name(scalar)
