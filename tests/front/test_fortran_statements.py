"""What each kind of statement becomes."""

import pytest

from portwright.ir import tree as t
from support.fortran import function_named, nodes, read, sketch_of, subroutine, variables
from support.sketch import sketch

DECLARATIONS = """\
real, target :: a(9), b(9), m(9, 9)
real, pointer :: p(:), q
real, allocatable :: h(:)
character(9) :: word
"""
CASES = {
    "a(2:) = b(:8:1) * 2": "a[2:_:_] = (b[_:8:1] * f32(2));",
    "word(i:i) = 'x'": "word[i:i:_] = 'x';",
    "p => m(:, j)": "p = &m[_:_:_, j];",
    "p(i) = q": "(*p)[i] = (*q);",
    "nullify(q)": "q = 0;",
    "allocate(h(n), stat=k)": "?allocates(n -> h, k);",
    "h = a": "{?allocates( -> h); h = a;}",
    "h(:) = a": "h[_:_:_] = a;",
    "call f(m(1, j), (x))": "f(m[1, j], ()x);",
    "call random_number(a)": "?state( -> a);",
    "where (a > b) a = b": "{[_]b32 mask = (a > b); a = @merge(b, a, mask);}",
    "forall (i = 1:n, a(i) > x) m(i, j) = a(i)": "?listed(1, n, (a[?listed()] > x), a[?listed()] -> m[?listed(), j]);",
    "write(word, '(i3)', iostat=k) i": "?io('(i3)', i -> word, k);",
    "read(5, *) x, (a(i), i = 1, n)": "?io(()1, ()n -> x, i, a[?listed()]);",
    "inquire(file=word, exist=l)": "?io(word -> l);",
    "read(5, *, end=9) x\n9 continue": "{?io( -> x); if ?listed() {goto 9;}} 9:",
    "call f(x, *9)\n9 continue": "{f(x); if ?listed() {goto 9;}} 9:",
    "if (k) 1, 2, 2\n1 k = 0\n2 continue": (
        "if (k < 0) {goto 1;} else {if (k == 0) {goto 2;} else {goto 2;}} 1: k = 0; 2:"
    ),
    "goto (1, 2), kf(i)\n1 continue\n2 continue": (
        "{i32 selector = kf(i); if (selector == 1) {goto 1;} else {if (selector == 2) {goto 2;}}} 1: 2:"
    ),
    "assign 1 to k\ngoto k\n1 continue": "k = 1; if (k == 1) {goto 1;} 1:",
    "do i = n, 1, -2\nif (i > k) cycle\nend do": "plain i = n >= 1 by -2 {if (i > k) {continue;}}",
    "do 7 i = 1, n\nif (i > k) goto 7\n7 continue": "plain i = 1 <= n by 1 {if (i > k) {continue;}}",
    "do i = 1, n\nif (i > k) goto 7\n7 continue\nenddo": "plain i = 1 <= n by 1 {if (i > k) {continue;}}",
    "do 7 i = 1, n\nif (i > k) goto 7\n7 j = i": "plain i = 1 <= n by 1 {if (i > k) {goto 7;} 7: j = i;}",
    "do while (i < n)\nexit\nend do": "while {} (i < n) {} {break;}",
    "do concurrent (i = 1:n, j = 1:2, i > j)\nm(i, j) = x\nend do": (
        "concurrent i = 1 <= n by 1 {concurrent j = 1 <= 2 by 1 {if (i > j) {m[i, j] = x;}}}"
    ),
    "select case (k)\ncase (1:2)\ni = 1\ncase default\nstop 2\nend select": "switch k {i = 1;}{stop 2;}",
    "b1: block\nreal y\nif (k > 0) exit b1\ny = x\nend block b1": "{f32 y; if (k > 0) {goto end b1;} y = x;} end b1:",
    "associate (c => m(2:, j), y => x + x)\nc(i) = y\nend associate": (
        "{j; f32 y = (x + x); m[((2 + i) - 1), j] = y;}"
    ),
    "associate (c => a(j))\nj = 1\nc = x\nend associate": "{j; j = 1; ?unknown(a[j], x -> a[j], x);}",
    "k = 1\nsync all\nk = 2": "k = 1; ?unknown(syncall -> syncall); k = 2;",
}


@pytest.mark.parametrize("code", CASES)
def test_statement(tmp_path, code):
    assert sketch_of(tmp_path, subroutine(DECLARATIONS, code)) == CASES[code]


def test_loops_that_share_their_end(tmp_path):
    program = read(tmp_path, subroutine("real m(9, 9)", "do 7 j = 1, 9\ndo 7 i = 1, 9\n7 m(i, j) = 0\nk = 1"))
    outer, inner = nodes(program, t.Loop)
    assert (outer.span.exact, inner.span.exact, inner.body[0].span.exact) == (True, False, False)
    assert outer.span.end == inner.span.end == program.functions[0].body[1].span.start


def test_named_exits_and_cycles_find_their_loop(tmp_path):
    program = read(tmp_path, subroutine("", "out: do j = 1, 9\ndo i = 1, 9\ncycle out\nexit\nend do\nend do out"))
    assert [jump.target for jump in nodes(program, t.Jump)] == [loop.id for loop in nodes(program, t.Loop)]


def test_a_statement_function_is_inlined_and_pins_the_variables_it_names(tmp_path):
    text = subroutine("real a(3)\nkf(x) = x * scale", "a(i) = kf(a(2))")
    assert sketch_of(tmp_path, text) == "a[i] = f32(()i32((a[2] * scale)));"
    assert [name for name, var in variables(read(tmp_path, text)).items() if var.shared_only] == ["scale"]


def test_an_entry_is_a_function_with_the_same_loops(tmp_path):
    program = read(tmp_path, "function f(x)\nk = 1\nentry g(y, n)\ndo i = 1, n\ng = y\nend do\nend\n")
    f, g = program.functions
    assert (g.key, [var.name for var in g.parameters], sketch(g)) == ("g_", ["y", "n"], sketch(f.body[1]))
    assert g.body[0].id == f.body[1].id and g.result_var.overlay == f.result_var.overlay is not None


LIBRARY = """\
module shapes
  type base
    real size
  contains
    procedure :: grow
  end type
  type, extends(base) :: box
  end type
  interface put
    module procedure put_real, put_vector, put_each
  end interface
  interface operator(+)
    module procedure add
  end interface
  interface assignment(=)
    module procedure from_real
  end interface
contains
  subroutine grow(self, by)
    class(base) self
  end subroutine
  subroutine put_real(x, scale, shift)
    optional scale, shift
  end subroutine
  subroutine put_vector(x)
    real x(:)
  end subroutine
  elemental subroutine put_each(i)
    intent(inout) i
  end subroutine
  type(box) function add(a, b)
    type(box), intent(in) :: a, b
  end function
  subroutine from_real(a, x)
    type(box), intent(out) :: a
    intent(in) x
  end subroutine
end module
subroutine s(any, action)
  use shapes
  class(base) any
  type(box) a
  real v(3)
  integer k(3)
  external helper
%s
end
subroutine helper
end
"""
CALLS = {
    "call put(shift=y, x=z)": "put_real(z, _, y);",
    "call put(v)": "put_vector(v);",
    "call put(k)": "put_each(k);",
    "a = a + a": "a = add(a, a);",
    "a = x": "from_real(a, x);",
    "call a%grow(by=x)": "grow(a, x);",
    "x = a%base%size": "x = a.size;",
    "call any%grow(x)": "?unknown(any, x -> any, x);",
    "call action(x)": "?unknown(action, x -> action, x);",
    "select type (any)\ntype is (box)\ncall any%grow(x)\nend select": "switch ?listed(any) {{grow(any, x);}}",
}


@pytest.mark.parametrize("code", CALLS)
def test_call(tmp_path, code):
    assert sketch_of(tmp_path, LIBRARY % code) == CALLS[code]


def test_procedures_that_may_be_called_unseen_are_marked(tmp_path):
    program = read(tmp_path, LIBRARY % "call f(helper)")
    assert {function.key for function in program.functions if function.address_taken} == {"helper_", "shapes::grow"}
    assert function_named(program, "put_each").elemental and function_named(program, "put_each").pure


def test_an_external_declaration_hides_the_intrinsic(tmp_path):
    assert sketch_of(tmp_path, subroutine("external sin", "x = sin(x) + cos(x)")) == "x = (sin(x) + @cos(x));"


@pytest.mark.parametrize(
    ("declarations", "code", "words"),
    [
        ("use absent", "a(i) = mystery", "module absent"),
        ("use absent, only: table", "a(i) = table(i)", "module absent"),
        ("pointer (address, cell)", "a(i) = cell", "Cray pointer"),
        ("real odd[*]", "a(i) = odd[1]", "unreadable"),
        ("use absent, only: wp\nreal(wp) x", "a(i) = x", "module absent"),
    ],
)
def test_what_is_not_modelled_costs_one_statement_and_says_why(tmp_path, declarations, code, words):
    text = subroutine(f"{declarations}\nreal a(9)\ninteger i", f"do i = 1, 9\n{code}\nend do\na(1) = 0.0")
    program = read(tmp_path, text)
    loop, last = program.functions[0].body
    (unknown,) = nodes(program, t.Opaque)
    assert words in unknown.reason and unknown.effect is t.Effect.UNKNOWN and loop.span.contains(unknown.span)
    assert sketch(last) == "a[1] = 0.0;"


def test_a_finalizer_is_not_forgotten(tmp_path):
    text = """\
module m
  type handle
  contains
    final :: release
  end type
contains
  subroutine release(h)
    type(handle) h
  end subroutine
  subroutine s
    type(handle) own
  end subroutine
end module
"""
    assert sketch_of(tmp_path, text) == "?unknown( -> own);"


def test_a_sum_of_many_terms_is_read(tmp_path):
    code = "x = 0.0" + "".join(f" &\n + a({term})" for term in range(250))
    assert len(nodes(read(tmp_path, subroutine("real a(0:999)", code)), t.Index)) == 250


def test_deeply_nested_calls_are_read(tmp_path):
    code = "x = " + "real(&\n" * 40 + "i" + ", kind=4)&\n" * 40 + "+ 1.0"
    assert len(nodes(read(tmp_path, subroutine("", code)), t.Convert)) == 40


def test_an_entry_may_jump_back_into_earlier_code(tmp_path):
    program = read(tmp_path, "subroutine f\n1 k = 1\nreturn\nentry g\ngoto 1\nend\n")
    assert sketch(program.functions[1]) == "goto entry g; 1: k = 1; return; entry g: goto 1;"
