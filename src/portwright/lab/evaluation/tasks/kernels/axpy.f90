subroutine axpy(n, a, x, y) bind(c)
  implicit none
  integer, value :: n
  real(8), value :: a
  real(8), intent(in) :: x(n)
  real(8), intent(inout) :: y(n)

  integer :: i
  !$omp parallel do
  do i = 1, n
    y(i) = a * x(i) + y(i)
  end do
end subroutine axpy
