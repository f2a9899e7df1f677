subroutine cg(n, a, b, x) bind(c)
  implicit none
  integer, value :: n
  real(8), intent(in) :: a(n, n), b(n)
  real(8), intent(out) :: x(n)

  real(8) :: r(n), p(n), q(n), squared, previous, step
  integer :: i
  x = 0
  r = b
  p = b
  squared = dot_product(b, b)
  do while (squared > 1d-24 * dot_product(b, b))
    !$omp parallel do
    do i = 1, n
      q(i) = dot_product(a(:, i), p)
    end do
    step = squared / dot_product(p, q)
    x = x + step * p
    r = r - step * q
    previous = squared
    squared = dot_product(r, r)
    p = r + squared / previous * p
  end do
end subroutine cg
