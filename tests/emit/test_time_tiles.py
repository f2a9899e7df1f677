"""Time tiles against the original, by real compilers: every size, any knobs, one to three threads."""

import pytest

from support.nests import c_kernel, check_against_original, fortran_kernel, restructure

TIME_TILES = "time tiles"

C_STENCILS = {
    "two fields, a boundary and a source": """
    for (int t = 0; t < m; t++) {
        for (int j = 0; j < n; j++)
            a[0][j] = c[1][t];
        for (int i = 1; i < n; i++)
            for (int j = 0; j < n; j++)
                a[i][j] += (b[i][j] + b[i - 1][j]) / 8;
        for (int j = 0; j < n; j++)
            a[n][j] = a[n - 1][j] / 2;
        b[n / 2][1] += t;
        for (int i = n - 1; i >= 0; i--)
            for (int j = 1; j < n; j++)
                b[i][j] = (b[i][j] + a[i + 1][j] + a[i][j - 1]) / 3;
    }
""",
    "flattened, and lopsided": """
    double *u = a[0], *v = b[0];
    for (long t = 1; t <= m; t++) {
        for (int i = 1; i < n - 3; i++)
            for (int j = 1; j < n - 1; j++) {
                const int at = i * n + j;
                v[at] = (u[at - n] + u[at + 3 * n] + u[at - 1] + u[at + 1]) / 4;
            }
        for (int i = 1; i < n - 3; i++)
            for (int j = 1; j < n - 1; j++)
                u[i * n + j] = v[i * n + j];
    }
""",
    "red and black": """
    for (int t = 0; t < m; t++) {
        for (int i = 1; i < n; i += 2)
            a[0][i] = (a[0][i - 1] + a[0][i + 1]) / 2;
        for (int i = 2 * n; i > n; i -= 2)
            b[0][i / 2] += 1;
        for (int i = 2; i < n; i += 2)
            a[0][i] = (a[0][i - 1] + a[0][i + 1]) / 2 + t;
    }
""",
    "pointers that change places": """
    double (*old)[72] = a, (*now)[72] = b, (*next)[72] = c, (*spare)[72] = 0, clock = 0;
    for (int t = 0; t < m; t++) {
        /* The source swells. */
        const double swell = 1 / (1.0 + t) + clock;
        for (int i = 1; i < n; i++)
            for (int j = 1; j < n; j++)
                next[i][j] = (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + old[i][j] + swell) / 5;
        spare = old; old = now; now = next; next = spare;
        clock += 0.125;
    }
    old[70][70] = 1, now[70][70] = clock, next[70][70] = spare == a;
""",
    "steps that only swap": """
    double *u = a[0], *v = b[0], *w;
    for (int t = 0; t < m; t++) {
        for (int i = 1 + 3 * t; i < n; i++)
            v[i] = (u[i - 1] + u[i + 1]) / 2;
        w = u, u = v, v = w;
    }
    *u = 7;
""",
    "the parity of the step": """
    for (int t = 0; t < m; t++) {
        int from = t & 1, to = (t + 1) % 2;
        for (int i = 1; i < n; i++)
            a[to][i] = (a[from][i - 1] + a[from][i + 1] + b[0][i]) / 3;
    }
""",
    "an index that alternates": """
    int now = n % 2;
    for (int t = 0; t < m; t++) {
        for (int i = 1; i < n; i++)
            a[now ^ 1][i] = (a[now][i - 1] + a[now][i + 1]) / 2 + t;
        now ^= 1;
    }
    c[0][0] = now;
""",
    "indices that change places first, and may be equal": """
    int from = 2, to = 2 + n % 3;
    for (unsigned t = 0; t < 9; t++) {
        int held = from;
        from = to;
        to = held;
        for (int i = 1; i < n; i++)
            a[to][i] = (a[from][i - 1] + a[from][i + 1]) / 2 + t;
    }
    c[0][0] = from;
""",
}


def check(tmp_path, text, name="t.c", **more):
    (candidate, *_) = check_against_original(tmp_path, text, name, only=TIME_TILES, **more)
    return candidate


@pytest.mark.parametrize("kind", C_STENCILS)
def test_c(tmp_path, kind):
    assert not check(tmp_path, c_kernel(C_STENCILS[kind])).reorders


def test_clang(tmp_path):
    check(tmp_path, c_kernel(C_STENCILS["pointers that change places"]), compiler="clang-22")


def test_cpp_swaps(tmp_path):
    body = """
    std::vector<double> u(a[0], a[1]), v(b[0], b[1]);
    double *p = c[0], *q = c[1];
    for (int t = 0; t < m; t++) {
        for (int i = 1; i < n; i++)
            v[i] = (u[i - 1] + u[i + 1] + p[i]) / 3;
        for (int i = 1; i < n; i++)
            q[i] = (p[i - 1] + v[i + 1]) / 2;
        u.swap(v);
        std::swap(p, q);
    }
    std::copy(u.begin(), u.end(), a[0]), std::copy(v.begin(), v.end(), a[1]), *p = 5;
"""
    check(tmp_path, c_kernel(body, "#include <vector>\n"), "t.cpp")


FORTRAN_STENCILS = {
    "copy back, with a boundary": """
  do t = 1, m
    do j = 2, n
      do i = 2, n
        b(i, j) = (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1)) / 4
      end do
    end do
    do j = 2, n
      do i = 2, n
        a(i, j) = b(i, j)
      end do
      a(1, j) = a(2, j)
    end do
  end do
""",
    "array assignments": """
  double precision, allocatable :: u(:, :), v(:, :)
  allocate (u(n + 2, m + 2))
  u = a(1:n + 2, 1:m + 2)
  allocate (v(n + 2, 1 + n / 66:m + 2 + n / 66), source=2d0)
  do t = 1, m
    v(2:n + 1, 2:m + 1) = (u(1:n, 2:m + 1) + u(3:n + 2, 2:m + 1) &  ! across
        + u(2:n + 1, 1:m) + sqrt(u(2:n + 1, 3:m + 2))) / 4
    u = v
    u(:, 1) = u(:, 2) / 2
  end do
  a(1:n + 2, 1:m + 2) = u
""",
    "levels": """
  double precision :: time
  integer :: old, new
  old = 1
  new = 2
  time = 0
  do t = 1, m
    do i = 2, n
      a(i, new) = (a(i - 1, old) + a(i + 1, old) + time) / 3
    end do
    old = new
    new = 3 - new
    time = time + 0.25d0
  end do
  c(old, new) = time
""",
}


@pytest.mark.parametrize("kind", FORTRAN_STENCILS)
def test_fortran(tmp_path, kind):
    check(tmp_path, fortran_kernel(FORTRAN_STENCILS[kind]), "t.f90")


def test_steps_that_skip_are_not_replayed(tmp_path):
    body = C_STENCILS["steps that only swap"].replace("t++", "t += 2")
    assert not restructure(tmp_path, c_kernel(body))[2]


def test_an_array_assignment_that_reads_its_neighbours_is_not_cut(tmp_path):
    body = "  do t = 1, m\n    a(2:n, 1) = a(3:n + 1, 1) + a(1:n - 1, 1)\n  end do\n"
    assert not restructure(tmp_path, fortran_kernel(body), "t.f90")[2]


@pytest.mark.parametrize(
    ("sweep", "after"),
    [
        ("v[i] = u[i - 1] + u[n - i];", "w = u; u = v; v = w;"),  # values travel far
        ("v[i] = u[i] + v[i - 1];", "w = u; u = v; v = w;"),  # a sweep is a recurrence
        ("v[i] = u[i - 1] + u[i + 1];", "u = v;"),  # the pointers become one
        ("v[i] = u[i - 1] + u[i + 1];", "w = u; u = v + 1; v = w;"),
        ("v[i] = u[i - 1] + u[i + 1] + s;", "w = u; u = v; v = w; s = u[3];"),
        ("{ v[i] = u[i - 1] + u[i + 1]; s += u[i]; }", "w = u; u = v; v = w; s /= 2;"),
        ("v[i + k] = u[i - 1];", "w = u; u = v; v = w; k = 1 - k;"),
        ("a[k][i] = a[1 - k][i - 1];", "k = k + 1;"),
        ("a[k][i] = a[1 - k][i - 1] + a[0][i + 1];", "k = 1 - k;"),
        ("if (k) v[i] = u[i - 1]; else u[i] = u[i - 1];", "k = 1 - k;"),
    ],
)
def test_refused(tmp_path, sweep, after):
    body = f"""
    double *u = a[0], *v = b[0], *w, s = 0;
    int k = 0;
    for (int t = 0; t < m; t++) {{
        for (int i = 1; i < n; i++) {sweep}
        {after}
    }}
"""
    assert not [c for c in restructure(tmp_path, c_kernel(body))[2] if TIME_TILES in c.label]


def test_a_buffer_that_each_step_looks_up_is_not_taken_as_fixed(tmp_path):
    body = """
    int to[2] = {2, m % 5}, from[2] = {m % 7, 3}, k = 0;
    for (int t = 0; t < m; t++) {
        for (int i = 1; i < n; i++) a[to[k]][i] = a[from[1 - k]][i - 1];
        k = 1 - k;
    }
"""
    assert not [c for c in restructure(tmp_path, c_kernel(body))[2] if TIME_TILES in c.label]
