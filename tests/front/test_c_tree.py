"""What C statements and expressions become."""

import pytest

from portwright.ir import tree as t
from portwright.ir.check import check_program
from portwright.ir.walk import loops_in, walk
from support.parsing import parse
from support.sketch import sketch, sketch_type

PARAMETERS = "int n, int i, int j, double *a, unsigned long z, struct s *p"
PRELUDE = "struct s { int n; unsigned flag : 1; union { int u; float v; }; };\n"


def body_of(tmp_path, code, prelude="", flags=()):
    program = parse(tmp_path, f"{PRELUDE}{prelude}\nvoid f({PARAMETERS}) {{ {code} }}\n", flags=flags)
    assert check_program(program) == []
    return next(function for function in program.functions if function.name == "f")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("for (i = 0; i < n; i++) a[i] = 1;", "plain i = 0 < n by 1 {a[i] = f64(1);}"),
        ("for (int k = n; k >= 0; k -= 2);", "plain k = n >= 0 by -2 {}"),
        ("for (i = 0; n > i; i = i + j);", "plain i = 0 < n by j {}"),
        ("for (i = 0; i < n; i = 3 + i);", "plain i = 0 < n by 3 {}"),
        ("for (z = 0; z != n; ++z);", "plain z = 0 != u64(n) by 1 {}"),
        ("for (z = 9; z > 0; z--);", "plain z = 9 > 0 by -1 {}"),
        ("for (i = 0; i != n; i += 2);", "other i = 0 != n by 2 {}"),
        ("for (; i < n; i++);", "other i = i < n by 1 {}"),
        ("for (i = 0, j = 1; i < n; i++);", "{i = 0; j = 1; other i = 0 < n by 1 {}}"),
        ("for (i = 1; i < n; i *= 2);", "while {i = 1;} (i < n) {i *= 2;} {}"),
        ("for (i = 0; i < n; i--);", "while {i = 0;} (i < n) {i -= 1;} {}"),
        ("for (i = 0; i < n - i; i++);", "while {i = 0;} (i < (n - i)) {i += 1;} {}"),
        ("for (i = 0; (char)i < n; i++);", "while {i = 0;} (i32(i8(i)) < n) {i += 1;} {}"),
        ("for (i = 0; ; i++) break;", "while {i = 0;} _ {i += 1;} {break;}"),
        (
            "for (double *q = a; q < a + n; q++) *q = 0.5;",
            "iterator pw_k = 0 < i64(n) by 1 {*f64 q = (a + pw_k); (*q) = 0.5;}",
        ),
        ("for (double *q = a; q < a + n; q++) q++;", "while {*f64 q = a;} (q < (a + n)) {q += 1;} {q += 1;}"),
        ("do { i = 1; } while (0);", "{i = 1;}"),
        ("do { break; } while (0);", "while {} 0 {} {break;}"),
        ("a[(unsigned char)i] = a[i + z];", "a[u8(i)] = a[(u64(i) + z)];"),
        ("i += a[0];", "i += a[0];"),
        ("p->n = p->flag + p->u;", "(*p).n = (i32((*p).flag!) + (*p).u!);"),
        ("switch (n) { case 1: i = 1; case 2: j = 2; break; default: ; }", "switch n {i = 1; j = 2;}{j = 2;}{}"),
        ("switch (n) { case 1: if (i) break; j = 2; }", "{switch n {if i {goto switch#1;} j = 2;} switch#1:}"),
        ("unused: goto used; used: return;", "goto used; used: return;"),
        ("a = *(double (*)[++n])a;", "a = &(**[_]f64((n += 1 , a)))[0];"),
        ("double w[n];", "n; [(n - 1)]f64 w;"),
        ("double w[n++];", "?listed(n += 1); [_]f64 w;"),
        ('__asm__("" : "=r"(i));', "?unknown(i -> i);"),
    ],
)
def test_statements(tmp_path, code, expected):
    assert sketch(body_of(tmp_path, code)) == expected


MACROS = """
#define N 100
#define NX N
#define NY N
#define SUM N+1
#define SQUARE(x) ((x) * (x))
#define AREA SQUARE(3)
#define AT(r, c) a[(r) * NX + (c) * NY]
#define POSITION (i * 8)
#define WIDE (long)7
#define MANY 1e3
#define JOIN(x, y) x##y
enum { E = 4 };
static const int C = 7;
"""


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("N", "$N"),
        ("NX", "$NX"),
        ("AREA", "$AREA"),
        ("SQUARE(NY)", "($NY * $NY)"),
        ("(int)AT(i, j)", "i32(a[((i * $NX) + (j * $NY))])"),
        ("SUM", "$(SUM)"),
        ("SUM * 2", "($N + (?listed() * 2))"),
        ("POSITION", "(i * 8)"),
        ("WIDE", "i32($WIDE)"),
        ("JOIN(N, Y)", "$NY"),
        ("E + C + GIVEN", "(($E + $C) + $GIVEN)"),
        ("MANY", "?listed(1000.0)"),
    ],
)
def test_sizes_stay_symbols(tmp_path, code, expected):
    assert sketch(body_of(tmp_path, f"n = {code};", MACROS, ["-DGIVEN=5"])) == f"n = {expected};"


def test_a_redefined_macro_has_the_value_of_its_place(tmp_path):
    function = body_of(tmp_path, "i = K;\n#undef K\n#define K 2\nj = K;", "#define K 1")
    assert [node.value for node in walk(*function.body) if isinstance(node, t.Symbol)] == [1, 2]


def test_array_sizes_keep_their_spelling(tmp_path):
    code = MACROS + "#define GRID(v, r, c) v[r][c]\ntypedef float row[NY];\n"
    code += "double GRID(g, NX, NY);\nvoid f(int n, double v[n][n + 1], row *r, int *restrict q, char s[4]) {}"
    program = parse(tmp_path, code)
    assert sketch_type(program.statics[-1].var.type) == "[($NX - 1)][($NY - 1)]f64"
    parameters = program.functions[0].parameters
    assert [sketch_type(var.type) for var in parameters[1:]] == [
        "*[((n + 1) - 1)]f64",
        "*[($NY - 1)]f32",
        "*i32",
        "*i8",
    ]
    assert parameters[3].type.restrict


def test_types_keep_their_typedef_or_macro(tmp_path):
    code = "#define REAL double\ntypedef float number;\nvoid f(REAL *a, number b) { static REAL c, d; }"
    function = parse(tmp_path, code).functions[0]
    a, b = function.parameters
    spelled = [a.type.target.spelling, b.type.spelling, *(each.var.type.spelling for each in function.body)]
    assert spelled == ["REAL", "number", "REAL", "REAL"]


def test_sizeof_names_what_it_measures(tmp_path):
    function = body_of(tmp_path, "z = sizeof(double) + sizeof *a + sizeof(struct s);")
    measured = [node.args[0].type for node in walk(*function.body) if isinstance(node, t.Intrinsic)]
    assert [sketch_type(each) for each in measured] == ["f64", "f64", "struct s"]


def test_a_loop_inside_what_is_not_modelled_is_kept(tmp_path):
    function = body_of(tmp_path, "n = ({ for (i = 0; i < 3; i++) a[i] = 0; 1; });")
    assert [loop.index.name for loop in loops_in(*function.body)] == ["i"]


def test_old_c_is_accepted_with_flags_only_gcc_knows(tmp_path):
    code = "#include <omp.h>\n#ifndef _OPENMP\n#error off\n#endif\n"
    code += "old(a, b) char *a; { double *p = a; if (b) return; return undeclared(p) + omp_get_max_threads(); }"
    program = parse(tmp_path, code, flags=["-fopenmp", "-fconserve-stack", "-mno-such-thing", "-Werror", "-Wall"])
    calls = [node.key for node in walk(*program.functions[0].body) if isinstance(node, t.Call)]
    assert calls == ["undeclared", "omp_get_max_threads"]


def test_type_generic_maths_names_the_plain_function(tmp_path):
    function = parse(tmp_path, "#include <tgmath.h>\ndouble f(double x) { return sqrt(x); }").functions[0]
    assert function.body[0].value.key == "sqrt"


def test_headers_that_only_gcc_has_are_found(tmp_path):
    assert parse(tmp_path, "#include <gcov.h>\nvoid f(void) {}").functions[0].name == "f"


@pytest.mark.parametrize(
    ("size", "expected"),
    [("restrict 9", True), ("const __restrict 9", True), ("static restrict 9", True), ("restricted", False)],
)
def test_only_the_keyword_makes_an_array_parameter_restrict(tmp_path, size, expected):
    (function,) = parse(tmp_path, f"void f(int restricted, double a[{size}]) {{}}").functions
    assert function.parameters[1].type.restrict is expected


def test_designated_values_go_with_their_fields(tmp_path):
    code = "struct { int x, y, z; } v = {.z = 3, .x = 1, .y = 2}, w = {.y = 2, 3, .x = 1};"
    ordered, mixed = (node.value for node in body_of(tmp_path, code).body)
    assert [item.value for item in ordered.items] == [1, 2, 3]
    assert isinstance(mixed, t.Opaque)
