subroutine gemm(m, n, k, a, b, c) bind(c)
  implicit none
  integer, value :: m, n, k
  real(8), intent(in) :: a(m, k), b(k, n)
  real(8), intent(out) :: c(m, n)

  integer :: j, p
  !$omp parallel do
  do j = 1, n
    c(:, j) = 0
    do p = 1, k
      c(:, j) = c(:, j) + a(:, p) * b(p, j)
    end do
  end do
end subroutine gemm
