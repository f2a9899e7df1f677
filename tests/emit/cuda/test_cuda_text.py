"""What is written for CUDA, and what is refused, without building anything."""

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
