"""The comments around a statement."""

from portwright.front.fortran.scanner import Statement
from portwright.ir.fortran import tree as f


def before(statement: Statement) -> list[f.Stmt]:
    return [f.Comment(span, text) for span, text in statement.comments]


def after(statement: Statement) -> list[f.Stmt]:
    text = " ".join(filter(None, statement.remarks))
    return [f.Comment(statement.span, " " + text, trailing=True)] if text else []
