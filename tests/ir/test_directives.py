import pytest

from portwright.ir.directives import parse_directive
from portwright.ir.tree import Mark
from portwright.source.files import NOWHERE


def parsed(text):
    return parse_directive(Mark("openmp", text, NOWHERE))


@pytest.mark.parametrize(
    ("text", "names", "clauses"),
    [
        ("parallel for simd simdlen(4)", ("parallel", "for", "simd"), ["simdlen"]),
        ("for ordered", ("for",), ["ordered"]),
        ("parallel for simdlen(4)", ("parallel", "for"), ["simdlen"]),
        ("paralleldo private(i),shared(a)", ("parallel", "for"), ["private", "shared"]),
        ("target  enter data map(to:a)", ("target enter data",), ["map"]),
        ("target teams distribute parallel do", ("target", "teams", "distribute", "parallel", "for"), []),
        ("ordered simd", ("ordered",), ["simd"]),
        ("atomic capture seq_cst", ("atomic",), ["capture", "seq_cst"]),
        ("critical (name) hint(1)", ("critical",), ["", "hint"]),
        ("masked taskloop", ("master", "taskloop"), []),
        ("enddo nowait", ("for",), ["nowait"]),
        ("tile sizes(4)", (), ["tile", "sizes"]),
    ],
)
def test_names_and_clauses(text, names, clauses):
    directive = parsed(text)
    assert (directive.names, [clause.name for clause in directive.clauses]) == (names, clauses)


def test_lists_keep_sections_and_lose_modifiers():
    directive = parsed("target map(always, to: a[0:n ? 1 : 2], ns::b, c(1:n,2)) private(/work/) linear(j:2)")
    mapped = directive.clauses[0]
    assert mapped.modifiers == ["always", "to"]
    assert [(item.name, item.rest) for item in mapped.items] == [("a", "[0:n ? 1 : 2]"), ("b", ""), ("c", "(1:n,2)")]
    assert directive.listed("private", "linear") == {"/work/", "j"}


def test_an_if_clause_switches_off_only_the_part_that_it_names():
    directive = parsed("target parallel for if(target: 0)")
    assert directive.never("target") and not directive.never("parallel")
