"""Types, constants and storage, checked against gfortran where it can tell."""

import pytest

from portwright.front.fortran.constants import fold
from portwright.front.fortran.types import category, kind_number, rank
from portwright.ir import tree as t
from support.fortran import nodes, read, run_with_gfortran, sketch_of, subroutine, variables

DECLARATIONS = """\
use iso_fortran_env, only: long => int64
implicit double precision (d), complex (c), logical (l)
integer, parameter :: wp = selected_real_kind(12), n = 3
integer*2 short
integer(long) big
complex*16 z
real(wp) v(n), m(n, n)
character(5) word
integer :: idx(2) = 1
type point
  real(4) :: x(2)
end type
type(point) p(n)
"""
WRITTEN = """
    i+short short*short big/i i*x x*d d*c z+x x**i x**big i**x short**i -short 1.0 1d0 1.0_wp 1_long 1.e0*i
    (1,2) (1.0,2d0) i<d l.and.l .true._1 i.eq.1.or.l abs(z) abs(c) abs(short) real(z) real(d) real(i,wp) dble(c)
    aimag(z) conjg(c) cmplx(d,d) cmplx(i,kind=wp) dcmplx(x) int(d) nint(d,long) ifix(x) float(i) sngl(d) aint(d)
    max(i,1) amax0(i,1) max1(x,x) dmin1(d,d) mod(big,7_long) sign(d,d) sqrt(z) dprod(x,x) ceiling(d) btest(i,1)
    ichar('a') len(word) index(word,'a') word//'a' word(1:2) word<'a' char(i) trim(word) huge(short) epsilon(d)
    v v(1) v(1:2) v(idx) m(1,:) m+x m>0 sum(m) sum(m,1) sum(m,m>0) sum(m,dim=2,mask=m>0) any(m>0) count(m>0,1)
    maxloc(m) maxloc(v,1) size(m,kind=long) shape(m) lbound(m,1) matmul(m,v) matmul(m,m) dot_product(v,idx([1,1,1]))
    transpose(m) spread(v,1,2) pack(m,.true.) reshape(v,[1,1,3]) merge(x,x,m>0) transfer(d,big) transfer(d,idx)
    [1,2] (/(d*k,k=1,2)/) [real(wp)::1,2] p(1)%x p%x(1) p(2)%x(1) z%re x*-i d**-2 sqrt(v) cshift(m,1) exponent(d)
"""
EXPRESSIONS = WRITTEN.split()
SHOW = """\
module showing
contains
function family(value)
  class(*) :: value(:)
  character(8) :: family
  family = 'other'
  select type (value)
  type is (character(*)); family = 'text'
%s
  end select
end function
end module
"""
FAMILIES = {"int": ("integer", (2, 4, 8)), "bool": ("logical", (1, 4, 8))}
FAMILIES |= {"real": ("real", (4, 8, 16)), "complex": ("complex", (4, 8, 16))}


@pytest.mark.parametrize(
    "flags", [(), ("-fdefault-real-8",), ("-fdefault-real-8", "-fdefault-double-8", "-fdefault-integer-8")]
)
def test_every_expression_has_the_type_that_gfortran_gives_it(tmp_path, flags):
    guards = [
        f"type is ({word}({kind})); family = '{name}'" for name, (word, kinds) in FAMILIES.items() for kind in kinds
    ]
    start = "i=1; short=1; big=1; x=1; d=1; c=1; z=1; v=1; m=1; word='a'; l=.true.\n"
    prints = "".join(f"print *, family([{one}]), kind({one}), size(shape({one}))\n" for one in EXPRESSIONS)
    oracle = SHOW % "\n".join(guards) + f"use showing\n{DECLARATIONS}{start}{prints}end\n"
    lines = run_with_gfortran(tmp_path, oracle, flags=[*flags, "-ffree-line-length-none"]).splitlines()
    program = read(tmp_path, subroutine(DECLARATIONS, "".join(f"call f({one})\n" for one in EXPRESSIONS)), flags=flags)
    types = [call.args[0].type for call in nodes(program, t.Call)]
    ours = [[category(of), str(kind_number(of)), str(rank(of))] for of in types]
    assert dict(zip(EXPRESSIONS, ours, strict=True)) == dict(zip(EXPRESSIONS, map(str.split, lines), strict=True))


def test_constants_have_the_values_that_gfortran_gives_them(tmp_path):
    written = """
        -7/2 7/(-2) 2**3**2 -2**2 2**(-1) mod(-7,3) modulo(-7,3) 2*-3**2 max(n,4)-1 kind(1d0) size(m) ubound(m,2)
        len(word) selected_int_kind(10) selected_real_kind(r=400) precision(d) digits(x) huge(short) bit_size(big)
        merge(1,2,n>2.and..not.n==4) range(i) int(z'1f') second third
    """
    constants = written.split()
    declarations = DECLARATIONS + "enum, bind(c)\nenumerator :: first = 4, second, third\nend enum\n"
    expected = run_with_gfortran(tmp_path, declarations + "".join(f"print *, {one}\n" for one in constants) + "end\n")
    program = read(tmp_path, subroutine(declarations, "".join(f"call f({one})\n" for one in constants)))
    assert [str(fold(call.args[0])) for call in nodes(program, t.Call)] == expected.split()


def test_conversions_and_parentheses_are_explicit(tmp_path):
    text = subroutine("double precision d\ninteger, parameter :: n = 2", "d = i / n * 0.1 + (d ** n)\ni = d")
    assert sketch_of(tmp_path, text) == "d = (f64((f32((i / $n)) * 0.10000000149011612)) + ()(d ** $n)); i = i32(d);"


def test_overlays_lie_where_gfortran_puts_them(tmp_path):
    declarations = """\
        character*4 word, letter*1
        double precision d(0:2, 2), e(3)
        complex*16 c
        common /b/ i, word, d, j, c
        equivalence (e(2), d(1, 2)), (letter, word(3:3)), (k, j)
    """
    names = ["i", "word", "d", "j", "c", "e", "letter", "k"]
    expected = run_with_gfortran(
        tmp_path, declarations + "".join(f"print *, loc({n}) - loc(i), sizeof({n})\n" for n in names) + "end\n"
    )
    found = variables(read(tmp_path, subroutine(declarations, f"call f({', '.join(names)})")))
    assert [
        str(number) for n in names for number in (found[n].overlay.offset, found[n].overlay.size)
    ] == expected.split()
    assert {(var.overlay.block, var.storage) for var in found.values()} == {("/b/", t.Storage.STATIC)}


def test_the_same_storage_has_the_same_key_under_any_name(tmp_path):
    text = """\
module m
  real shared
end module
subroutine s
  use m, mine => shared
  real mine_too
  common /b/ x, y(2)
  call f(mine, x, y, shared)
end
subroutine other
  use m
  common /b/ p, q(1, 2)
  call f(shared, p, q)
end
"""
    program = read(tmp_path, text)
    one, other = variables(program), variables(program, "other")
    assert one["mine"] == other["shared"] != one["shared"]
    assert one["x"] == other["p"]
    assert one["y"] != other["q"] and one["y"].overlay == other["q"].overlay


def test_what_outlives_a_call_is_static(tmp_path):
    declarations = """\
        real :: given = 1, plain, listed(2), old/1.0/, tied, loose(2), partner
        save kept
        equivalence (tied, kept), (loose(2), partner)
        data (listed(i), i = 1, 2) /2*0./, late /1/
        namelist /group/ plain
    """
    text = subroutine(declarations, "call f(given, plain, listed, old, tied, loose, partner, kept, late, i)")
    found = variables(read(tmp_path, text))
    static = {name for name, var in found.items() if var.storage is t.Storage.STATIC}
    assert static == {"given", "listed", "old", "tied", "kept", "late"}
    assert {name for name, var in found.items() if var.shared_only} == {"plain", "tied", "kept", "loose", "partner"}
    assert variables(read(tmp_path, text, flags=["-fno-automatic"]))["i"].storage is t.Storage.STATIC


def test_dummies_keep_their_shapes_and_attributes(tmp_path):
    text = """\
subroutine s(a, b, c, p, n, k)
  real, intent(in) :: a(0:n, *), b(2:, :)
  real, allocatable, optional :: c(:)
  real, pointer :: p(:)
  integer, value :: k
end
"""
    a, b, c, p, n, k = read(tmp_path, text).functions[0].parameters
    assert [one.type.shape for one in (a, b, c)] == ["assumed-size", "assumed-shape", "allocatable"]
    assert (a.type.dims[0].lower.value, a.type.dims[0].upper.var, b.type.dims[0].lower.value) == (0, n, 2)
    assert (a.intent, c.optional, n.by_reference, k.by_reference) == ("in", True, True, False)
    assert isinstance(p.type.target, t.Array)


def test_an_internal_procedure_shares_only_what_its_host_uses(tmp_path):
    program = read(tmp_path, "subroutine s\nx = 1\ncontains\nsubroutine inner\nx = y\nend subroutine\nend\n")
    inner = variables(program, "inner")
    assert inner["x"] == variables(program)["x"] and inner["y"].key == "s::inner::y"
    assert [function.host for function in program.functions] == ["", "s_"]


def test_a_dummy_whose_last_bound_is_one_has_an_unknown_size(tmp_path):
    program = read(tmp_path, "subroutine s(a, n)\nreal a(n, 1), own(1)\na(1, 1) = own(1)\nend\n")
    found = variables(program)
    assert (found["a"].type.shape, found["a"].type.dims[1].upper) == ("assumed-size", None)
    assert found["own"].type.shape == "explicit"


def test_a_result_may_be_named_in_its_own_type(tmp_path):
    program = read(tmp_path, "character(len=kind(r)) function f() result(r)\nr = 'a'\nend\n")
    assert isinstance(program.functions[0].result, t.Text)
