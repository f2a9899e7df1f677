"""What is written for CUDA, and what is refused, without building anything."""

import re
from functools import partial

import pytest

from portwright.analysis.program import Analysis
from portwright.emit.cuda.data import add_moves
from portwright.emit.cuda.program import CudaWriter
from portwright.emit.device.insertions import Insertions, is_insertable
from portwright.front.load import load_program
from portwright.plan.device.extents import Extents
from portwright.plan.device.planner import Planner
from portwright.source.files import CompileUnit, Language
from portwright.source.options import Options


def written(folder, text, name="f.c"):
    (source := folder / name).write_text(text)
    units = [CompileUnit(source, Language.C if name.endswith(".c") else Language.CPP)]
    program = load_program(units, folder).program
    writer, insertions = CudaWriter(program, units), Insertions(program)
    plan = Planner(
        Analysis(program, Options()), writer.objection, partial(is_insertable, program), Extents(()), repeats=True
    ).plan({})
    add_moves(plan, insertions)
    return writer.write(plan, insertions).files.get(str(source), b"").decode(), " ".join(plan.refused.values())


PRODUCT = """void f(int n, const float *a, const float *b, float *c) {{
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {{
      float sum = c[i * n + j];
      for (int k = {first}; k < {stop}; k++) {update}
      c[i * n + j] = sum;
    }}
}}"""
UPDATE = "sum += a[i * n + k] * b[k * n + j];"


@pytest.mark.parametrize(
    ("first", "stop", "update", "tiles"),
    [
        ("0", "n", UPDATE, 2),
        ("0", "n", f"if (a[i * n + k] > 0) {UPDATE}", 1),  # b is read only under a condition
        ("0", "i", UPDATE, 0),  # threads would meet different numbers of barriers
        ("j", "n", UPDATE, 0),
        ("0", "n", f"{{ if (sum > 9) break; {UPDATE} }}", 0),
    ],
)
def test_only_what_every_thread_reads_is_tiled(tmp_path, first, stop, update, tiles):
    text, _ = written(tmp_path, PRODUCT.format(first=first, stop=stop, update=update))
    assert ("__global__" in text, text.count("__shared__")) == (True, tiles)
    assert ("float sum = pw_inside ? c[i * n + j] : 0;" in text) == bool(tiles)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("void f(int n, _Complex double *z) { for (int i = 0; i < n; i++) z[i] *= 2; }", "complex numbers of C"),
        ("int toupper(int);\nvoid f(int n, int *s) { for (int i = 0; i < n; i++) s[i] = toupper(s[i]); }", "`toupper`"),
        ("void f(int n, int *s) {\n#define K 2\n for (int i = 0; i < n; i++) s[i] = K; }", "the macro `K`"),
        (
            "short h[9];\nvoid f(int n, int *s) { for (int i = 0; i < n; i++) h[s[i]] += 1; }",
            "neither 4 nor 8 bytes",
        ),
        (
            "int k;\nstatic int g(void) { return k; }\n"
            "void f(int n, double *s) { for (int i = 0; i < n; i++) { int k = 1; s[i] = k + g(); } }",
            "hides the global `k`",
        ),
    ],
)
def test_refusals(tmp_path, text, why):
    port, refused = written(tmp_path, text)
    assert (port, why in refused) == ("", True)


def test_cpp_keeps_the_overload_that_it_called(tmp_path):
    source = 'extern "C" double sqrt(double);\n'
    source += "void f(int n, float *x) { for (int i = 0; i < n; i++) x[i] = sqrt(x[i]) / 3; }"
    assert "x[i] = sqrt((double)x[i]) / 3;" in written(tmp_path, source, "f.cpp")[0]


def test_a_variable_gives_way_to_a_built_in_name(tmp_path):
    text, _ = written(tmp_path, "void f(int blockDim, float *x) { for (int i = 0; i < blockDim; i++) x[i] = 0; }")
    assert all(part in text for part in ("(long long)blockDim.x", "pw_i < blockDim_", "void f(int blockDim_,"))


@pytest.mark.parametrize(
    ("body", "parallel"),
    [
        ("seen[key[i]] = 1;", True),
        ("seen[key[i]] = i;", False),
        ("if (i % 2) seen[key[i]] = 1; else seen[key[i]] = 2;", False),
        ("if (!seen[key[i] + 1]) seen[key[i]] = 1;", False),
    ],
)
def test_iterations_may_store_one_constant_in_the_same_place(tmp_path, body, parallel):
    text, _ = written(tmp_path, f"int seen[99];\nvoid f(int n, short *key) {{ for (int i = 0; i < n; i++) {body} }}")
    assert ("__global__" in text) == parallel


def test_a_section_ends_at_elements_that_are_used(tmp_path):
    source = """void f(int m, int n, const float *restrict u, float *restrict v) {
  for (int i = 1; i < m - 1; i++)
    for (int j = 0; j < n; j++)
      v[i * n + j] = u[i * n + j - 1] + u[i * n + j + 1] + u[i * n + j - n] + u[i * n + j + n];
}"""
    assert "PW_COPY_IN(u, (long)m * n);" in written(tmp_path, source)[0]


def test_a_byte_order_mark_and_line_ends_survive(tmp_path):
    source = "void f(int n, float *x) {\n  for (int i = 0; i < n; i++)\n    x[i] = 0;\n}\n"
    clean = written(tmp_path, source)[0]
    assert written(tmp_path, "\ufeff" + source.replace("\n", "\r\n"))[0] == "\ufeff" + clean.replace("\n", "\r\n")


def test_an_array_that_may_not_be_allocated_is_moved_only_if_it_is(tmp_path):
    text, _ = written(
        tmp_path,
        """void *calloc(unsigned long, unsigned long);
        double f(int n, int wanted, double *restrict x) {
          double *w = 0;
          if (wanted) w = calloc(n, sizeof(double));
          for (int i = 0; i < n; i++) if (wanted) w[i] += x[i]; else x[i] = 0;
          return wanted ? w[3] : 0;
        }""",
    )
    assert len(re.findall(r"wanted.* && w != 0\) \{\s*PW_COPY_(IN|OUT)\(w, n\)", text)) == 2, text


@pytest.mark.parametrize(
    "opening", ["static double *w; { int n = m;", "double *w = 0; for (int t = 0; t < 9; t++) { int n = m / (t + 1);"]
)
def test_a_block_from_an_earlier_call_or_iteration_does_not_take_the_present_size(tmp_path, opening):
    text, _ = written(
        tmp_path,
        f"""void *calloc(unsigned long, unsigned long); int printf(const char *, ...);
        void f(int m, int k) {{
          {opening}
            if (!w) w = calloc(n, sizeof(double));
            for (int i = 0; i < k; i++) w[i] += i;
            printf("%g", w[0]);
          }}
        }}""",
    )
    assert "PW_COPY_IN(w, k)" in text


def test_rows_that_may_be_the_same_leave_in_the_reverse_order(tmp_path):
    text, _ = written(
        tmp_path,
        """double f(int n, int m, double **a, double **b) {
          double s = 0;
          for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = j;
          for (int i = 0; i < n; i++) for (int j = 0; j < m - 1; j++) s += b[i][j];
          return s;
        }""",
    )
    assert re.findall(r"PW_COPY_(?:IN|OUT)\((\w)\[", text) == list("abba")


def test_a_missing_return_is_added_and_host_code_that_was_switched_off_stops_a_build(tmp_path):
    text, _ = written(
        tmp_path,
        """int printf(const char *, ...);
double x[500];
void dump(void) { printf("%g", x[1]); }
int f(int n) {
  if (n < 0) return -1;
  for (int t = 0; t < n; t++) {
    for (int i = 0; i < 500; i++) x[i] = x[i] * x[i] + t;
#ifdef DEBUG
    printf("%g", x[0]);
#endif
#if LEVEL > 1
    dump();
#endif
#ifdef PROGRESS
    printf("%d", t);
#endif
#ifdef _OPENMP
    printf("%p", x);
#endif
  }
}
int sign(int n) { if (n < 0) return -1; else { return 1; } }
""",
    )
    assert re.findall(r"(\w+)\n#error", text) == ["DEBUG", "1"]
    assert text.count("return 0;\n}") == text.count("return 0;") == 1


@pytest.mark.parametrize(("test", "guarded"), [("b", True), ("b != 0", True), ("!!b", True), ("b[i] != 0", False)])
def test_a_pointer_that_is_tested_may_be_null(tmp_path, test, guarded):
    loop = f"for (int i = 0; i < n; i++) y[i] = {test} ? b[i] : 1;"
    text, _ = written(tmp_path, f"void f(int n, const double *b, double *restrict y) {{ {loop} }}")
    assert "PW_COPY_IN(b, n)" in text
    assert bool(re.search(r"b != 0\) \{\s*PW_COPY_IN\(b, n\)", text)) == guarded
