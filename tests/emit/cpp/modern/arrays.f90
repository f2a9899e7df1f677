! Array expressions, assignments and intrinsics.
module array_helpers
  implicit none
  integer :: shared(4) = [1, 2, 3, 4]
  integer, parameter :: primes(0:3) = [2, 3, 5, 7], grid(2, 2) = reshape([1, 2, 3, 4], [2, 2])
  real, parameter :: weights(3) = [1, 4, 1] / 6.0, roots(2) = sqrt([4.0, 9.0])
contains
  elemental integer function plus_first(x)
    integer, intent(in) :: x
    plus_first = x + shared(1)
  end function
  elemental subroutine swap(a, b)
    integer, intent(inout) :: a, b
    integer :: t
    t = a; a = b; b = t
  end subroutine
  function ramp(n) result(r)
    integer, intent(in) :: n
    integer :: r(0:n - 1), i
    r = [(10 * i, i = 0, n - 1)]
  end function
  function cross(a, b) result(c)
    real, intent(in) :: a(3), b(3)
    real :: c(3)
    c = [a(2) * b(3) - a(3) * b(2), a(3) * b(1) - a(1) * b(3), a(1) * b(2) - a(2) * b(1)]
  end function
  subroutine twice(n, x)
    integer :: n, x(n)
    x = 2 * x
  end subroutine
  subroutine bounds(x, y, z)
    integer, intent(in) :: x(:, :), y(-1:)
    integer, contiguous, intent(inout) :: z(:)
    print *, lbound(x), ubound(x), lbound(y), ubound(y, 1), y(-1), x(1, 1), lbound(z), is_contiguous(x)
    z(1) = -z(1)
  end subroutine
  subroutine shift_by(x, step, extra)
    integer, intent(inout) :: x(:)
    integer, intent(in), optional :: step, extra(:)
    if (present(step)) x = x + step
    if (present(extra)) x = x + extra
  end subroutine
  subroutine scratch(n)
    integer, intent(in) :: n
    real(8) :: large(200, 200), sized(n, -1:n)
    large = 1; sized = 2
    print *, sum(large), sum(sized), shape(sized)
  end subroutine
end module

program arrays
  use array_helpers
  implicit none
  integer :: a(8), b(0:7), m(3, 4), p(4), i, j, k, seed(8)
  integer, allocatable :: g(:), h(:, :), z(:)
  real :: v(3), x(6), nan
  real(8) :: d(2, 3), e(3, 2), r(3)
  complex :: c(2)
  logical :: mask(8)
  character(len=40) :: message

  ! The right side is worked out before any store.
  a = [(i, i = 1, 8)]; a(2:8) = a(1:7); print *, a
  a = [(i, i = 1, 8)]; a(1:7) = a(2:8) + a(1:7); print *, a
  a = a(8:1:-1); print *, a
  a(2:7) = a(1:6) + a(3:8); print *, a
  a = a / a(1) + sum(a); print *, a
  a = [(i, i = 1, 8)]; a(a(2):a(5)) = 0; print *, a
  a = [(i, i = 1, 8)]; a(1:7:2) = a(2:8:2); a(3:7:2) = a(1:5:2); print *, a
  m = reshape([(i, i = 1, 12)], shape(m)); m(2:, 2:) = m(:2, :3); print *, m
  m(:, 1:3) = transpose(m(:, 1:3)); m(1, :3) = m(:, 2); print *, m
  p = [3, 1, 4, 2]; p(p) = [10, 20, 30, 40]; print *, p
  p = [3, 1, 4, 2]; p = p(p); print *, p, a(p), m(2, p)
  shared = plus_first(shared); print *, shared
  call swap(a(1:4), p); print *, a, p
  v = [1.0, 2.0, 3.0]; v = [v(3), v(1), v(2)]; v = cross(v, [0.0, 1.0, 0.0]); print *, v

  ! So is a mask.
  a = [(i, i = 1, 8)]
  where (a > 4)
    a = a - 4
  elsewhere (a > 2)
    a = 0
  elsewhere
    a = a + 10
  end where
  print *, a
  b = a
  where (a(8:1:-1) > 3) a = a(8:1:-1) + sum(a)
  where (a > 1)
    a = cshift(a, 1)
    where (b > 2) b = a + maxval(a)
  elsewhere
    b = -b(7:0:-1)
  end where
  print *, a, b
  forall (i = 2:8) a(i) = a(i - 1)
  forall (i = 1:8, a(i) > 2)
    a(i) = 0
    b(i - 1) = i
  end forall
  forall (i = 1:3, j = 1:3) m(i, j) = m(j, i)
  forall (i = 1:3) m(i, :) = m(4 - i, :) + i
  do concurrent(i=1:3, j=1:4, i /= j)
    m(i, j) = m(i, j) + 100
  end do
  print *, a, b, m

  ! Assignment reallocates.
  g = [1, 2, 3]; g = [g, 4, g(2:)]; print *, g
  g = g(2:4); g = g * 2; print *, g, lbound(g)
  g = b; print *, lbound(g), ubound(g)
  g = a; print *, lbound(g)
  g = ramp(3); print *, lbound(g), g
  g = pack(a, a > 1000); print *, size(g), lbound(g), ubound(g), maxval(g), minval(g), sum(g), maxloc(g)
  allocate (h(-1:1, 2), source=7); print *, h, lbound(h)
  h = m + 1; print *, lbound(h), shape(h)
  allocate (h(2, 2), stat=k, errmsg=message); print *, k /= 0, trim(message)
  allocate (z, mold=b); z = 3; call move_alloc(z, g); print *, allocated(z), lbound(g), g
  deallocate (z, g, stat=k); print *, k, allocated(g)

  ! Sections are copied in and out.
  m = reshape([(i, i = 1, 12)], [3, 4])
  call twice(4, m(2, :)); call twice(3, m(:, 4)); call twice(2, m(1, 1)); print *, m
  call bounds(m(3:1:-2, :), b, m(1, :)); call bounds(m, ramp(2), b); print *, m(1, 1), b(0)
  call shift_by(a(::2), extra=p); call shift_by(step=2, x=a); call shift_by(a); print *, a
  call scratch(3)

  print *, primes(3), grid, weights, roots, size(primes), lbound(primes)
  print *, sum(m, 1), product(m, dim=2), maxval(m, 2, m < 9), count(m > 4, 1), any(m > 20, 2), all(m > 0)
  k = 2; print *, sum(m, k), minloc(m), maxloc(m, 1), maxloc(b, dim=1), minloc(m, mask=m > 5)
  print *, findloc(m, 10), findloc([1, 2, 1], 1, back=.true.), maxloc([1, 3, 3], back=.true.), iall(p), iany(p), iparity(p)
  print *, cshift(m, -1, 2), cshift(m, [1, 2, 3, 4]), eoshift(p, 1), eoshift(m, -1, [7, 8, 9], 2)
  print *, spread(p, 1, 2), spread(5, 1, 3), reshape(p, [2, 3], [0], [2, 1]), size(m(:, 2:) + 1), shape(transpose(m))
  mask = mod(a, 2) == 0
  print *, pack(a, mask), pack(p, p > 2, a), unpack(a, mask, -1), merge(a, 0, mask), parity(mask)
  d = reshape([(0.5d0 * i, i = 1, 6)], [2, 3]); e = transpose(d); r = [1, 2, 3]
  print *, matmul(d, e), matmul(d, r), matmul(r, e), matmul(d, m), dot_product(r, p(:3)), norm2(r)
  c = [(1.0, 2.0), (3.0, -1.0)]; print *, dot_product(c, c(2:1:-1)), sum(c), abs(c), c%re, c(2)%im
  nan = 0; nan = nan / nan; x = [nan, 2.0, nan, 5.0, -1.0, nan]
  print *, maxval(x), minval(x), maxloc(x), maxval(x(1:1)), minloc(x(1:1)), maxval(x(1:0))
  print *, transfer(1.0, 1), transfer([1.0, 2.0], p), transfer('abcd', 1), storage_size(d), [((i * j, i = 1, j), j = 1, 3)]
  i = 0
  do while (sum(p(1:i)) < 5)
    i = i + 1
  end do
  if (i > 9) then
    print *, 'never'
  else if (any(p == i)) then
    print *, i
  end if
  seed = [(17 * i, i = 1, 8)]
  call random_seed(put=seed); call random_number(x); call random_number(d); call random_seed(size=k)
  call random_seed(get=seed); call srand(5); print *, x, d, k, seed, irand(), rand()
end program
