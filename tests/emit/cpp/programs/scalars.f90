! The meaning of scalar expressions and of DO, where C++'s nearest spelling differs.
module sizes
  implicit none
  integer, parameter :: dp = kind(1.d0), wide = selected_int_kind(15), cells = 2**4 + max(1, 2)
  real(dp), parameter :: pi = 4*atan(1._dp)  ! half a turn
  integer :: counter = 0
contains
  integer function bumped()
    counter = counter + 1
    bumped = counter
  end function
end module

program scalars
  use sizes, only: dp, wide, circle => pi, cells, counter, bumped
  implicit none
  integer :: i, j, n, step, template, operator
  integer(wide) :: big
  integer(1) :: small
  real :: x, a, b
  real(dp) :: d
  complex :: z
  logical :: p, q

  a = 1e8; b = 1; i = -7; j = 2
  print *, (a + b) - a, a - (a - b), a/(b*4), -(-b), -j**2, b*(-j)
  print *, i/j, mod(i, j), modulo(i, j), j*mod(i, 4), mod(-7.5, 2.), modulo(-7.5, 2.), i/j*b, b*i/j
  print *, nint(2.5*b), nint(-2.5*b), int(-2.7*b), floor(-2.5*b), ceiling(-2.5*b), anint(0.5*b), aint(-1.5*b)
  print *, sign(3, i), sign(3., -0.*b), sign(i, 0), dim(j, i), dim(i, j)
  print *, j**3**j, j**(-1), (-1)**i, (b + 1)**i, 2**(b/2), j**0
  d = 0.1
  print *, d, 0.1_dp, 1/3*d, 1./3*d, real(d), dble(0.1), circle, cells
  print *, abs(i), abs(-b/2), max(i, j, 1), min(b/2, 0.75), amax0(i, j), max1(1.5, b), dprod(0.1*b, 0.1)
  big = 2_wide**40 + i
  small = 100
  print *, big*j, huge(big), -huge(i) - 1, small/3_1, iand(i, 12) == 8, ishft(i, -28), not(j), int(z'ff')
  z = cmplx(j, i)
  print *, z*z, z/(1., 2.), z**2, 2*z, abs(z), real(z), aimag(z), int(z), z == conjg(z), sqrt(z)
  p = .true.; q = .false.
  print *, p .or. q .and. q, p .eqv. q .or. p, .not. p .neqv. q, p .neqv. i < j, merge(i, j, q) + 1

  n = 3; step = 1
  do i = 1, n, step
    n = n + 1
    step = 5
  end do
  do j = 5, 1
  end do
  print *, i, j, n
  do i = 1, i
    n = n + 1
  end do
  counter = 2
  do j = 1, counter
    n = n + bumped()
  end do
  step = -3
  do j = 10, 1, step
    n = n + j
  end do
  do x = 0.1, 1.0, 0.2
    n = n + 1
  end do
  print *, i, j, n, x

  rows: do template = 1, 5
    do operator = 1, 5
      select case (template*operator)
      case (2, 4:5)
        cycle rows
      case (9)
        exit
      case (16:)
        exit rows
      case default
        print *, template, operator
      end select
    end do
  end do rows
  print *, even(10), optionally(1), optionally(1, 2)
contains
  recursive logical function even(n) result(yes)
    integer, intent(in) :: n
    yes = n == 0
    if (.not. yes) yes = odd(n - 1)
  end function
  recursive logical function odd(n) result(yes)
    integer, intent(in) :: n
    yes = .false.
    if (n > 0) yes = even(n - 1)
  end function
  integer function optionally(first, second)
    integer, intent(in) :: first
    integer, intent(in), optional :: second
    optionally = first + n
    if (present(second)) optionally = optionally/second
  end function
end program
