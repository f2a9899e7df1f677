"""Arrays, pointers and derived types, translated to C++."""

import subprocess
from pathlib import Path

import pytest

from portwright.emit.cpp.project import translate
from portwright.front.fortran.faithful.program import read_program
from portwright.runtime.fortran import headers_for
from portwright.source.errors import InputError
from portwright.source.files import CompileUnit, Language
from support.translated import agree, translated

PROGRAMS = Path(__file__).parent / "modern"


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("*.f90")), ids=lambda path: path.stem)
def test_prints_what_gfortran_prints(tmp_path, monkeypatch, program):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    agree(tmp_path, {program.name: program.read_text()}, ["-ffree-line-length-none"], ["-fsanitize=address"])


def test_follows_the_standard_where_gfortran_12_does_not(tmp_path):
    source = """
module m
  type pair
    integer :: a, b
  contains
    procedure :: swapped
    generic :: assignment(=) => swapped
  end type
  type, extends(pair) :: triple
    integer :: c
  end type
contains
  elemental subroutine swapped(to, from)
    class(pair), intent(inout) :: to
    class(pair), intent(in) :: from
    to%a = from%b
    to%b = from%a
    select type (from)
    type is (triple)
      to%a = to%a + from%c
    end select
  end subroutine
end module
program p
  use m
  class(pair), allocatable :: x, many(:)
  type :: chain
    integer :: value = 0
    type(chain), allocatable :: rest
  end type
  type(chain) :: links
  integer :: a(3) = [1, 2, 3]
  allocate (links%rest); allocate (links%rest%rest)
  links%rest%value = 1; links%rest%rest%value = 2
  links = links%rest
  associate (tail => a(2:3))
    tail = a(1:2)
  end associate
  print '(5i2)', links%value, links%rest%value, a
  allocate (x, source=triple(1, 2, 5))
  allocate (many(2), source=x)
  x = x
  many = many(1)
  print '(6i2)', x%a, x%b, many%a, many%b
end program
"""
    for name, text in translated(tmp_path, {"p.f90": source}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    subprocess.run(["g++", "-std=c++17", *tmp_path.glob("*.cpp")], cwd=tmp_path, check=True)
    printed = subprocess.run(["./a.out"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert printed == " 1 2 1 1 2\n 7 1 7 7 1 1\n"
    with pytest.raises(InputError, match="a polymorphic array that an elemental subroutine reads"):
        translated(tmp_path, {"p.f90": source.replace("many(1)", "many(2:1:-1)")})


def test_clocks_have_gfortrans_units_and_move_forward(tmp_path):
    source = """
program p
  integer :: count, rate, most, now
  integer(8) :: first, last, long_rate, long_most
  real :: parts(2), total, before, after, real_rate
  real(8) :: precise
  call system_clock(count, rate, most)
  call system_clock(first, long_rate, long_most)
  print *, rate, most, long_rate, long_most, count >= 0
  call system_clock(count_rate=real_rate)
  call system_clock(last, rate)
  print *, real_rate, rate, last <= most
  call cpu_time(before)
  do while (mclock() < 30000)
  end do
  call cpu_time(precise)
  call etime(parts, total)
  call second(after)
  call system_clock(last)
  now = time()
  ! Every clock of processor time has passed the 0.03 s that MCLOCK counted, and none is in another unit.
  print *, before <= after, precise > 0.02, precise < 20, total > 0.01, total < 20, after > 0.02, after < 20
  print *, abs(total - sum(parts)) < 1e-4, last > first, now > 1500000000
end program
"""
    agree(tmp_path, {"p.f90": source})


def test_the_host_does_not_declare_what_only_kernels_use(tmp_path):
    (source := tmp_path / "p.f90").write_text("""
program p
  real :: a(9), inner, both
  !$omp target teams distribute parallel do private(inner, both)
  do i = 1, 9
    inner = i
    both = inner*inner
    a(i) = both
  end do
  both = a(3)
  print *, both
end program
""")
    program = read_program([CompileUnit(source, Language.FORTRAN, ("-fopenmp",))], tmp_path)
    kernel, _, host = translate(program, cuda=True)["p.cu"].decode().partition("int main()")
    assert "float inner;" in kernel
    assert "inner" not in host
    assert "float both{};" in host


def test_a_subscript_with_an_effect_is_spelled_once(tmp_path):
    statements = [
        "q(next())%v = a + 1",
        "allocate (q(next())%v(2), source=1, stat=k)",
        "call take(q(next():)%n)",
        "call take(q(next())%v(2:))",
        "k = sum(q(next())%v(2:))",
        "print *, (r(next()), k = 1, 2)",
    ]
    source = """subroutine s(a)
  type pair; integer :: n, m; end type
  type cell; integer :: n; integer, allocatable :: v(:); end type
  type(cell) :: q(3)
  type(pair) :: r(3)
  integer :: a(3)
"""
    text = translated(tmp_path, {"s.f90": source + "\n".join([*statements, "end\n"])})["s.cpp"]
    assert text.partition("void s(")[2].count("next_()") == len(statements)


def test_stop_keeps_quiet(tmp_path):
    assert "pw::stop(2, k > 0);" in body_of(tmp_path, "stop 2, quiet=k > 0")
    assert "pw::error_stop(pw::no_code, true);" in body_of(tmp_path, "error stop, quiet=.true.")


def body_of(folder, statement):
    source = f"subroutine s(n, k, a, b, m)\n  real :: a(n), b(0:n), m(n, n)\n  {statement}\nend\n"
    return " ".join(translated(folder, {"s.f90": source})["s.cpp"].split())


@pytest.mark.parametrize(
    ("statement", "loop"),
    [
        ("a = b(1:) - b(:n-1)", "for (int i = 1; i <= n; ++i) { a(i) = b(i) - b(i - 1); }"),
        ("a(2:) = a(:n-1)", "for (int i = n; i >= 2; --i) { a(i) = a(i - 1); }"),
        ("m(:, k) = m(:, n)", "for (int i = 1; i <= n; ++i) { m(i, k) = m(i, n); }"),
        ("where (a < 0) a = 0", "for (int i = 1; i <= n; ++i) { if (a(i) < 0.0f) { a(i) = 0.0f; } }"),
        ("forall (i = 1:n) m(i, i) = a(i)", "for (int i = 1; i <= n; ++i) { m(i, i) = a(i); }"),
    ],
)
def test_an_array_statement_is_one_plain_loop(tmp_path, statement, loop):
    text = body_of(tmp_path, statement)
    assert loop in text
    assert text.count("for (") == 1


@pytest.mark.parametrize("statement", ["a(:k) = a(n-k+1:)", "m = transpose(m)", "m(k, :) = m(:, k)"])
def test_a_temporary_stands_where_no_order_is_safe(tmp_path, statement):
    assert "pw::Automatic<float" in body_of(tmp_path, statement)


def test_what_is_not_covered_is_listed_by_line(tmp_path):
    source = """subroutine s(anything, names, mask)
  class(*) :: anything(:)
  character(3) :: names(4)
  logical, optional :: mask(4)
  print *, maxval(names)
  print *, count([1, 2, 3, 4] > sum([1, 2, 3, 4], mask=mask))
end
"""
    with pytest.raises(InputError) as refused:
        translated(tmp_path, {"s.f90": source})
    for place in ("s.f90:1: an array of CLASS(*)", "s.f90:5: MAXVAL of strings", "s.f90:6: an optional argument"):
        assert place in str(refused.value)


def test_a_program_includes_only_the_parts_that_it_uses():
    assert headers_for("pw::Array<double> a(a_, n); a(1) = pw::abs(x);") == ["array.h", "numeric.h"]
    assert headers_for("pw::Allocatable<pw::Complex<float>> z; pw::size(z);") == ["allocatable.h", "complex.h"]
    assert headers_for("x = 1.5_q;") == ["quad.h"]


def test_a_procedure_that_owns_arrays_is_noexcept_and_can_still_be_passed(tmp_path):
    source = """
module m
contains
  real function total(n)
    integer, intent(in) :: n
    real :: work(n)
    work = 2
    total = sum(work)
  end function
  real function plain(n)
    integer, intent(in) :: n
    plain = n
  end function
  subroutine show(f)
    procedure(plain) :: f
    print *, f(3)
  end subroutine
end module
program p
  use m
  procedure(plain), pointer :: chosen
  real, allocatable :: a(:)
  chosen => total
  a = [chosen(1), inner(2)]
  print *, a, associated(chosen, total)
  call show(total); call show(plain); call show(inner)
contains
  real function inner(n)
    integer, intent(in) :: n
    real :: work(n)
    work = 5
    inner = sum(work)
  end function
end program
"""
    text = "".join(agree(tmp_path, {"p.f90": source}).values())
    for heading in (
        "int main() noexcept {",
        "total(int n) noexcept {",
        "(int n) noexcept -> float {",
        "plain(int n) {",
    ):
        assert heading in text
