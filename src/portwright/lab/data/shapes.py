"""Code reduced to what survives renaming and reformatting."""

import re

from portwright.lab.data.rows import Row, digest
from portwright.lab.evaluation.reading import tokens

_TYPE_WORDS = "float double int long short char unsigned signed size_t bool real integer precision logical complex"
_KEYWORDS = """auto break case class const continue default delete do else enum extern for goto if inline new return
    sizeof static struct switch template typedef typename union void while __global__ __device__ __shared__
    __syncthreads threadidx blockidx blockdim griddim allocate call cycle deallocate dimension end enddo endif exit
    function implicit intent module none program select subroutine then use where pragma omp include define"""
_TYPES = frozenset(_TYPE_WORDS.split())
_KEPT = _TYPES.union(_KEYWORDS.split())
# Code that differs in these is of one family, and yet no duplicate.
_TELLING = """and or not eq ne lt le gt ge eqv neqv true false maxval minval maxloc minloc iand ior ieor
    parallel simd teams distribute private firstprivate lastprivate shared atomic critical"""
_KEPT_APART = _KEPT.union(_TELLING.split())
_LIBRARY = re.compile(
    r"(?i)mpi_\w+|omp_\w+|atomic\w+|[dfl]?(a?(sin|cos|tan)h?|exp|log|sqrt|abs|max|min|pow|mod|floor|ceil)f?"
)


def renamed(code: str, language: str, kept: frozenset[str] = _KEPT) -> list[str]:
    """Its tokens, with each name that the author chose replaced by its order of appearance."""
    fortran = language == "fortran"
    numbers: dict[str, str] = {}
    words = [word.lower() if fortran else word for word in tokens(code, fortran=fortran) if word != "&" or not fortran]
    return [
        numbers.setdefault(word, f"${len(numbers)}")
        if word.isidentifier() and word.lower() not in kept and not _LIBRARY.fullmatch(word)
        else word
        for word in words
    ]


def skeleton(code: str, language: str) -> list[str]:
    """Its tokens without names, constants or types."""
    return [
        "$" if word[0] in "$\"'" or word.lstrip(".")[:1].isdigit() else word
        for word in renamed(code, language)
        if word not in _TYPES and word not in ("const", "{", "}")
    ]


def identity(row: Row) -> str:
    """The same for rows that differ only in names, comments and layout."""
    calls = [] if row.port else [f"{each.line} {each.call}" for each in row.calls]
    text = "\n".join((row.source, row.port, row.directive, *calls))
    return digest(row.kind, row.target, *renamed(text, row.language, _KEPT_APART))


def code_family(code: str, language: str) -> str:
    return "code:" + digest(*skeleton(code, language))
