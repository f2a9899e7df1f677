"""Spans, loop ids and marks."""

import pytest

from portwright.ir import tree as t
from portwright.ir.walk import loops_in
from support.parsing import parse

MACROS = """#define CELL(m, i) m[i]
#define TWO x = 1; y = 2
#define WHOLE x = 3;
#define TAIL + y
#define EACH(i, n) for (i = 0; i < n; i++)
#define ONCE(s) s
#define ALIAS CELL
"""


@pytest.mark.parametrize(
    ("code", "exact"),
    [
        ("CELL(a, x) = y;", [True]),
        ("y = CELL(a, x) /* ; */ ;", [True]),
        ("y = ALIAS(a, x);", [True]),
        ("x = x TAIL;", [True]),
        ("WHOLE", [True]),
        ("TWO;", [False, False]),
        ("if (x) TWO;", [False, False]),
        ("ONCE(x = 1;)", [True]),
        ("EACH(x, 3) a[x] = 0;", [True]),
    ],
)
def test_a_statement_is_exact_when_its_bytes_hold_nothing_else(tmp_path, code, exact):
    program = parse(tmp_path, f"{MACROS}void f(int x, int y, int *a) {{\n{code}\n}}")
    body = program.functions[0].body
    assert [statement.span.exact for statement in body] == exact
    if exact == [True]:
        assert program.files[body[0].span.file].text(body[0].span) == code


def test_an_operand_that_shares_a_macro_with_its_operator_is_not_exact(tmp_path):
    total = parse(tmp_path, f"{MACROS}int f(int x, int y) {{ return x TAIL; }}").functions[0].body[0].value
    assert (total.span.exact, total.left.span.exact, total.right.span.exact) == (True, True, False)


def test_a_header_from_a_macro_takes_no_directive(tmp_path):
    code = f"{MACROS}void f(int x, int *a) {{ EACH(x, 3) a[x] = 0; ONCE(for (x = 0; x < 3; x++) a[x] = 1;) }}"
    assert [loop.form for loop in loops_in(*parse(tmp_path, code).functions[0].body)] == ["other", "other"]


LOOP = b"void f(int *a) {\n\t/* gr\xf6\xdfe */ for (int i = 0;\n\t     i < 4; i++)\n\t\ta[i] = '}';\n}\n"


@pytest.mark.parametrize("data", [LOOP, b"\xef\xbb\xbf" + LOOP, LOOP.replace(b"\n", b"\r\n")])
def test_spans_are_bytes_on_disk(tmp_path, data):
    loop = parse(tmp_path, data, name="odd näme.c").functions[0].body[0]
    assert data[loop.header.start : loop.header.end].split() == b"for (int i = 0; i < 4; i++)".split()
    assert data[loop.inside.start : loop.inside.end] == b"a[i] = '}';"
    assert (loop.span.start, loop.span.end, loop.span.line) == (loop.header.start, loop.inside.end, 2)
    assert loop.id == parse(tmp_path, LOOP, name="odd näme.c").functions[0].body[0].id


def test_loop_ids_survive_edits_elsewhere_and_tell_overloads_apart(tmp_path):
    def ids(code):
        return [loop.id for f in parse(tmp_path, code, name="t.cpp").functions for loop in loops_in(*f.body)]

    loop = "for (int i = 0; i < 4; i++) a[i] = 0;"
    both = ids(f"void f(int *a) {{ {loop} }} void f(float *a) {{ {loop} }}")
    assert len(set(both)) == 2
    assert ids(f"int g;\n\nvoid f(int *a) {{ g = 1; /* new */ {loop} }}") == both[:1]


MARKED = """#define SPREAD _Pragma("omp simd")
int seed;
#pragma omp threadprivate(seed)
/* portwright: pure */
void f(int *a) {
  #pragma omp parallel \\
      for
  for (int i = 0; i < 4; i++) {
#ifdef DEBUG
    a[0]++;
#endif
#if 0
    a[1]++;
#endif
    a[i] = seed + sizeof "#pragma omp no";
  }
  SPREAD
  for (int i = 0; i < 5; i++) a[i] = 0;
#ifdef _OPENMP
#pragma omp for
#endif
  // portwright: safe
#pragma GCC ivdep
  for (int i = 0; i < 6; i++) a[i] = 0;
  _Pragma("omp barrier")
  return;
}
"""


def test_marks(tmp_path):
    program = parse(tmp_path, MARKED)
    marks = program.functions[0].marks
    assert [(m.kind, m.text, m.covers and m.covers.line) for m in marks if m.kind != "conditional"] == [
        ("portwright", "pure", 5),
        ("openmp", "parallel for", 8),
        ("inactive", "#ifdef DEBUG", None),
        ("openmp", "simd", 18),
        ("inactive", "#ifdef _OPENMP", None),
        ("openmp", "for", 24),
        ("portwright", "safe", 24),
        ("pragma", "GCC ivdep", 24),
        ("openmp", "barrier", None),
    ]
    assert [m.span.line for m in marks if m.kind == "conditional"] == [9, 11, 12, 14, 19, 21]
    assert program.statics[0].var.storage is t.Storage.THREAD


def test_a_header_that_is_included_twice_keeps_its_pragmas(tmp_path):
    body = "static void f(int *a) {\n#pragma omp simd\nfor (int i = 0; i < 4; i++) a[i] = 0; }"
    (tmp_path / "k.h").write_text(f"#include <stddef.h>\n#ifndef K_H\n#define K_H\n{body}\n#endif\n")
    function = parse(tmp_path, '#include "k.h"\n#include "k.h"\n').functions[0]
    assert [mark.text for mark in function.marks] == ["simd"]


def test_statements_from_an_included_file_have_their_file_and_marks(tmp_path):
    (tmp_path / "body.inc").write_text("#pragma omp simd\nfor (int i = 0; i < 4; i++) a[i] = 0;\n")
    program = parse(tmp_path, 'void f(int *a) {\n#include "body.inc"\n}')
    function = program.functions[0]
    assert function.body[0].span.file in program.files
    assert [mark.covers.line for mark in function.marks if mark.kind == "openmp"] == [2]
