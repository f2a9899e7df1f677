"""From bytes to statements: source forms, the preprocessor, places, bad input and the cache."""

import pytest

from portwright.front.fortran import parse_fortran
from portwright.front.fortran.constants import fold
from portwright.ir import tree as t
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from support.fortran import function_named, nodes, read, run_with_gfortran, sketch_of
from support.sketch import sketch

CLEAN = """\
      subroutine s(a, n)
      real a(100)
c     a comment
      do 10 i = 1, n
         a(i) = a(i)
     &      + 2.0
   10 continue
      end
"""
MEANING = "plain i = 1 <= n by 1 {a[i] = (a[i] + 2.0);}"
NUMBERED = "".join(f"{line:<72}PROG{rank:04}\n" for rank, line in enumerate(CLEAN.splitlines()))


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        NUMBERED.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("comment", "température").encode("latin-1"),
        CLEAN.rstrip().encode(),
        CLEAN.replace("     &", "\t1").replace("\n      ", "\n\t").replace("   10 ", "10\t").encode(),
        CLEAN.replace("     &", "     1\n* between\n\n     !").encode(),
        CLEAN.replace("do 10 i", "d o1 0i").replace("real a", "re ala").replace("2.0", "2 . 0 ! note").encode(),
    ],
)
def test_fixed_form_as_people_save_it_means_the_same_and_maps_back(tmp_path, data):
    program = read(tmp_path, data, "t.f")
    assert sketch(program.functions[0]) == MEANING
    (loop,) = nodes(program, t.Loop)
    assert loop.span.exact and loop.span.line == 4
    assert data[loop.span.start - 1] == data[loop.span.end - 1] == ord("\n")
    assert data[loop.inside.end : loop.span.end].split()[:2] == [b"10", b"continue"]
    for ref in nodes(program, t.Ref):
        assert ref.span.exact and data[ref.span.start : ref.span.end].decode() == ref.var.name
    assert {data[one.span.start : one.span.end] for one in nodes(program, t.Index)} == {b"a(i)"}


def test_a_do_with_a_dot_for_its_comma_is_an_assignment(tmp_path):
    assert sketch_of(tmp_path, "      subroutine s\n      do 10 i = 1.5\n      end\n", "t.f") == "do10i = 1.5;"


def test_flags_choose_the_form_and_the_last_column(tmp_path):
    text = "      subroutine s\n" + "      i = 1".ljust(72) + "+2\n      end\n"
    assert sketch_of(tmp_path, text, "t.f") == "i = 1;"
    assert sketch_of(tmp_path, text, "t.f", ["-ffixed-line-length-none"]) == "i = (1 + 2);"
    assert sketch_of(tmp_path, "subroutine s\ni = &\n1\nend\n", "t.f", ["-ffree-form"]) == "i = 1;"


def test_strings_and_hollerith_hide_their_punctuation(tmp_path):
    text = """\
      subroutine s
      call f(4h'!;(, 'it''s ! (', 2)
   10 format(3h'((, 1x, i3)
      end
"""
    assert sketch_of(tmp_path, text, "t.f") == """f("'!;(", "it's ! (", 2);"""


def test_free_form_continues_names_and_strings(tmp_path):
    text = "subroutine s\ncall lo&\n! note\n  &ng('a&\n  &b', & ! why\n 1)\nend\n"
    assert sketch_of(tmp_path, text) == "long('ab', 1);"


def test_statements_that_share_a_line_are_not_exact(tmp_path):
    program = read(tmp_path, "subroutine s\ndo i = 1, 2; k = i; end do\nj = 1;\nend\n")
    loop, last = program.functions[0].body
    assert (loop.span.exact, loop.form, last.span.exact) == (False, "plain", True)


def test_included_statements_keep_their_own_file(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/size.h").write_text("      parameter (n = 8)\n      k = n\n")
    text = "      subroutine s\n      include 'size.h'\n      j = n\n      end\n"
    program = read(tmp_path, text, "t.f", ["-I", str(tmp_path / "inc")])
    first, second = program.functions[0].body
    assert program.files[first.span.file].text(first.span) == "      k = n\n"
    assert (sketch(second), second.span.line) == ("j = $n;", 3)
    assert [mark.kind for mark in program.functions[0].marks] == ["conditional"]


MACROS = """\
#define N 12
#define M (N + 1)
#define NEG -3
#define SQ(x) ((x)*(x))
#define JOIN(a, b) a/**/b
#define LONG 1 + \\
  2
program s
  implicit none
  integer k1, k2, k3, k4, k5
#if defined(ABSENT) || N / 5 != 2
  k1 = 0
#elif LEVEL > 1 && !defined NOTHING && __GNUC__ > 3
  k1 = SQ(SQ(M)) /* a C comment */ + NEG
#else
  k1 = 1
#endif
#undef N
#define N 5
  JOIN(k,2) = M * (LONG)
  k3 = len('N M')
#ifndef LEVEL
#error never
#endif
  k4 = LEVEL
  k5 = N
  print *, k1, k2, k3, k4, k5
end
"""


def test_the_preprocessor_agrees_with_gfortran(tmp_path):
    expected = run_with_gfortran(tmp_path, MACROS, "oracle.F90", ["-DLEVEL=2"]).split()
    program = read(tmp_path, MACROS, "t.F90", ["-DLEVEL=2"])
    stores = nodes(program, t.Assign)
    assert [str(fold(store.value)) for store in stores] == expected
    assert [sketch(store) for store in stores[3:]] == ["k4 = $LEVEL", "k5 = $N"]
    assert [store.target.span.exact for store in stores] == [True, False, True, True, True]
    file = program.files[stores[0].span.file]
    inactive = [file.text(mark.span) for mark in program.functions[0].marks if mark.kind == "inactive"]
    assert inactive == ["  k1 = 0\n", "  k1 = 1\n"]


def test_directives_and_comments_cover_their_statements(tmp_path):
    text = """\
      subroutine s(a)
      real a(9)
      common /own/ k
c$omp threadprivate(/own/)
c$omp parallel
C$OMP DO
c$omp&  private(j)
      do i = 1, 9
c$       k = 1
         a(i) = k
      end do
c$omp end parallel
! portwright: safe
      do i = 1, 9
      end do
      end
"""
    program = read(tmp_path, text, "t.f")
    inside, outside = nodes(program, t.Loop)
    marks = {mark.text: mark for mark in program.functions[0].marks}
    assert marks["parallel"].covers.contains(inside.span) and not marks["parallel"].covers.contains(outside.span)
    assert (marks["do private(j)"].covers, marks["safe"].covers) == (inside.span, outside.span)
    assert inside.span.contains(marks["!$ k = 1"].span) and len(inside.body) == 1
    assert {ref.var.storage for ref in nodes(program, t.Ref) if ref.var.name == "k"} == {t.Storage.THREAD}
    assert len(nodes(read(tmp_path, text, "t.f", ["-fopenmp"]), t.Loop)[0].body) == 2


def test_loop_ids_survive_edits_elsewhere(tmp_path):
    (before,) = nodes(read(tmp_path, CLEAN, "t.f"), t.Loop)
    (after,) = nodes(read(tmp_path, CLEAN.replace("c     a comment", "      k = 1\n\n").upper(), "t.f"), t.Loop)
    (changed,) = nodes(read(tmp_path, CLEAN.replace("2.0", "3.0"), "t.f"), t.Loop)
    assert before.id == after.id != changed.id and before.id.startswith("t.f:s:")


@pytest.mark.parametrize(
    ("name", "text", "line", "words"),
    [
        ("t.f90", "subroutine s\ndo i = 1, 2\nend\n", 2, "DO is not closed"),
        ("t.f90", "subroutine s\nk = 1\n", 1, "no END"),
        ("t.f90", "subroutine s\nk = 1\nend if\nend\n", 3, "no open construct"),
        ("t.f90", "subroutine s\nk = (1\nend\n", 2, "brackets"),
        ("t.f90", "subroutine s\ncall f('a)\nend\n", 2, "string"),
        ("t.f90", "subroutine s\nk = 1\nk = 1 +\nend\n", 3, "gfortran rejects"),
        ("t.f90", "subroutine s\ninclude 'gone.h'\nend\n", 2, "gone.h"),
        ("t.f90", "include 't.f90'\n", 1, "deep"),
        ("t.f90", "program p\n" + "do\n" * 5000, 102, "nested"),
        ("t.f90", "a\0b", 0, "binary"),
        ("t.f90", "! note\rend\r", 0, "CR alone"),
        ("t.f", "subroutine s\nend\n", 1, "columns 1 to 5"),
        ("t.F90", "#if 1\nend\n", 1, "#endif"),
        ("t.F90", "#error give -DX\nend\n", 1, "give -DX"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_line_and_a_remedy(tmp_path, name, text, line, words):
    with pytest.raises(InputError, match=words) as raised:
        read(tmp_path, text, name)
    assert (raised.value.line, str(raised.value.file)) == (line, str(tmp_path / name)) and raised.value.remedy


def write_units(tmp_path, **files):
    for name, text in files.items():
        (tmp_path / f"{name}.f90").write_text(text)
    return [CompileUnit(tmp_path / f"{name}.f90", Language.FORTRAN) for name in files]


def test_the_cache_follows_modules_and_includes_and_a_bad_file_costs_only_itself(tmp_path):
    (tmp_path / "n.h").write_text("integer, parameter :: n = 1\n")
    units = write_units(
        tmp_path,
        user="subroutine s\nuse outer\nk = n\nend\n",
        bad="subroutine broken(\n",
        outer="module outer\nuse inner\nend module\n",
        inner="module inner\ninclude 'n.h'\nend module\n",
    )
    for value in (1, 1, 2):
        (tmp_path / "n.h").write_text(f"integer, parameter :: n = {value}\n")
        program, errors = parse_fortran(units, tmp_path)
        assert [symbol.value for symbol in nodes(program, t.Symbol)] == [value]
        assert [str(error.file) for error in errors] == [str(tmp_path / "bad.f90")]


def test_a_name_defined_in_two_files_is_not_confused(tmp_path):
    own = "subroutine {}\ncall twin\nend\nsubroutine twin\nk = {}\nend\n"
    units = write_units(tmp_path, a=own.format("a", 1), b=own.format("b", 2), c="subroutine c\ncall twin\nend\n")
    program, _ = parse_fortran(units, tmp_path, cache=False)
    bodies = {function.key: sketch(function) for function in program.functions}
    called = [bodies.get(function_named(program, name).body[0].expr.key) for name in "abc"]
    assert called == ["k = 1;", "k = 2;", None]


def test_each_branch_that_could_be_switched_on_is_a_mark(tmp_path):
    text = "subroutine s\n#if 0\nk=1\n#elif A\n#if B\nk=2\n#endif\n#elif C\n! none\n#elif D\nk=3\n#endif\nend\n"
    marks = read(tmp_path, text, "t.F90").functions[0].marks
    assert [mark.text for mark in marks if mark.kind == "inactive"] == ["#elif A", "#elif D"]


@pytest.mark.parametrize("body", ["(10*10)", "(HALF + HALF)", "ALL"])
def test_a_macro_that_works_out_a_size_stays_a_symbol(tmp_path, body):
    text = f"#define HALF 50\n#define ALL 100\n#define N {body}\nsubroutine s(k)\nk = N\nk = 2*N + 1\nend\n"
    symbols = nodes(read(tmp_path, text, "t.F90"), t.Symbol)
    assert [(symbol.name, symbol.value) for symbol in symbols] == [("N", 100)] * 2


@pytest.mark.parametrize(("body", "value"), [("2**7", 128), ("HALF + 1", 51), ("-1 + (3 - 1)*HALF", 99)])
def test_so_does_one_without_parentheses_where_it_stays_in_one_piece(tmp_path, body, value):
    text = f"#define HALF 50\n#define N {body}\nsubroutine s(k, a)\nreal a(999)\nk = N\na(N) = 0\nk = (N) - k\nend\n"
    symbols = nodes(read(tmp_path, text, "t.F90"), t.Symbol)
    assert [(symbol.name, symbol.value) for symbol in symbols] == [("(N)", value)] * 3


@pytest.mark.parametrize("use", ["2*N", "k - N", "-N"])
def test_one_that_its_neighbours_take_apart_is_not_copied_as_numbers(tmp_path, use):
    program = read(tmp_path, f"#define N 10+1\nsubroutine s(k)\nk = {use}\nend\n", "t.F90")
    assert "the macro N, which needs parentheses" in repr(program.functions[0].body)
    assert not nodes(program, t.Symbol)
