from support.emitting import engine_for, port

ARRAYS = "double a[500][500], b[500][500], c[500][500], d[500][500];\nvoid report(int);\n"

STEPS = (
    ARRAYS
    + """\
void steps(int n)
{
    int t, i, j;
    for (t = 0; t < n; t++) {
        for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i][j] = b[i][j] + 1;
        for (i = 0; i < n; i++) for (j = 0; j < n; j++) b[i][j] = a[j][i] * 2;
        for (i = 0; i < n; i++) for (j = 0; j < n; j++) c[i][j] = d[i][j];
        report(t);
    }
}
"""
)


def lines_of(engine):
    return [[statement.span.line for statement in region.statements] for region in engine.regions()]


def loop_ids(engine):
    return [region.statements[0].id for region in engine.regions()]


def test_only_nests_that_share_arrays_form_one_region(tmp_path):
    assert lines_of(engine_for(tmp_path, STEPS, directives_only=False)) == [[7, 8], [9]]
    assert lines_of(engine_for(tmp_path, STEPS)) == [[7], [8], [9]]


def test_a_time_loop_without_calls_is_one_region(tmp_path):
    assert lines_of(engine_for(tmp_path, STEPS.replace("report(t);", ""), directives_only=False)) == [[6]]


def test_a_loop_that_swaps_its_buffers_is_a_region_only_if_it_can_be_tiled(tmp_path):
    text = """\
void steps(int n, double *u, double *v)
{
    for (int t = 0; t < n; t++) {
        for (int i = 1; i < n; i++) v[i] = u[i - 1] + u[i + 1];
        double *w = u; u = v; v = w;
    }
}
"""
    assert lines_of(engine_for(tmp_path, text, directives_only=False)) == [[3]]
    assert lines_of(engine_for(tmp_path, text.replace("i + 1", "n - i"), directives_only=False)) == [[4]]


def test_selected_and_excluded_loops(tmp_path):
    first, second, _ = loop_ids(engine_for(tmp_path, STEPS))
    assert loop_ids(engine_for(tmp_path, STEPS, only=(second,))) == [second]
    engine = engine_for(tmp_path, STEPS, exclude=(first,), directives_only=False)
    changes = [c for region in engine.regions() for each in engine.propose(region, True) for c in each.changes]
    assert second in {change.loop_id for change in changes}
    assert first not in {change.loop_id for change in changes}


def directive(tmp_path, body, label=None, **options):
    ported = port(tmp_path, f"{ARRAYS}double f(int n, int m)\n{{\ndouble s = 0;\n{body}\nreturn s;\n}}\n", **options)
    return " ".join(ported.function("f", label).replace("\\\n", "").split())


def test_tiny_loops_get_no_threads(tmp_path):
    assert directive(tmp_path, "for (int i = 0; i < 10; i++) a[0][i] = 1;", keep="faster") == ""


def test_the_threshold_cannot_overflow(tmp_path):
    nest = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) a[i][j] = 1;"
    assert "if((double)" in directive(tmp_path, nest)


def test_a_triangle_is_dealt_out_row_by_row(tmp_path):
    nest = "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) a[i][j] = 1;"
    assert "schedule(static, 1)" in directive(tmp_path, nest)


def test_a_short_outer_loop_is_collapsed_only_with_a_parallel_rectangle(tmp_path):
    outer = "for (int i = 0; i < 3; i++) "
    assert "collapse(2)" in directive(tmp_path, outer + "for (int j = 0; j < n; j++) a[i][j] = 1;")
    for inner in (
        "for (int j = 1; j < n; j++) a[i][j] = a[i][j - 1];",
        "for (int j = i; j < n; j++) a[i][j] = 1;",
        "for (int j = 0; j < n; j++) a[i][0] += b[i][j];",
    ):
        text = directive(tmp_path, outer + inner)
        assert "parallel for" in text
        assert "collapse" not in text


def test_simd_reorders_a_sum_only_when_allowed(tmp_path):
    nest = "for (int i = 0; i < n; i++) { double r = 0;\nfor (int j = 0; j < m; j++) r += a[i][j]; b[0][i] = r; }"
    assert "omp simd reduction(+:r)" in directive(tmp_path, nest, "parallel loops with simd")
    assert "simd" not in directive(tmp_path, nest, "parallel loops with simd", exact=True)


def test_a_bound_that_is_not_whole_takes_no_directive(tmp_path):
    assert directive(tmp_path, "for (int i = 0; i < 0.5 * n; i++) a[0][i] = 1;") == ""


TEAM_C = """\
#include <stdio.h>
double a[300][300], b[300][300];
double f(int n)
{
    int i, j;
    double s = 0;
    for (i = 0; i < n; i++) for (j = 0; j < n; j++) a[i][j] = i + 2 * j;
    for (i = 0; i < n; i++) for (j = 0; j < n; j++) s += b[i][j] = a[j][i] * i;
    return s;
}
int main(void) { printf("%.17g\\n", f(300) + f(0) + b[299][3]); }
"""

TEAM_FORTRAN = """\
subroutine f(n, a, b)
  integer :: n, i, j, a(n, n), b(n, n)
  do j = 1, n
    do i = 1, n
      a(i, j) = i + 2*j
    end do
  end do
  do j = 1, n
    do i = 1, n
      b(i, j) = a(j, i)*i
    end do
  end do
end subroutine
integer :: a(90, 90), b(90, 90)
call f(90, a, b)
print *, b
end
"""


def test_neighbours_can_share_a_team(tmp_path):
    for name, text in (("t.c", TEAM_C), ("t.f90", TEAM_FORTRAN)):
        ported = port(tmp_path, text, name, directives_only=False)
        assert ported.text("parallel loops in one team").count("omp parallel") == 1
        assert ported.check() == {"f"}


def test_fortran_that_gfortran_would_miscompile_is_avoided(tmp_path):
    text = "subroutine f(n, a)\nreal a(*)\ndo i = 1, {}\na(i) = 1\nend do\nend\n"
    assert "simd shared(n, a) private(i)" in port(tmp_path, text.format("n"), "t.f90").text("parallel loops with simd")
    assert not port(tmp_path, text.format("max(n, 2)*max(n, 2)"), "t.f90").proposals
