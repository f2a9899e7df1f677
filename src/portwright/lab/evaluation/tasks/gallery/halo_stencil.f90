! Diffusion in a periodic box: a fourth-order 13-point stencil, with a halo two cells deep.
! Usage: halo_stencil [cells per side] [pairs of steps]
module diffusion
  implicit none
  integer, parameter :: dp = kind(1.0d0)
contains

  subroutine fill_halo(n, u)
    integer, intent(in) :: n
    real(dp), intent(inout) :: u(-1:n + 2, -1:n + 2, -1:n + 2)
    u(-1:0, 1:n, 1:n) = u(n - 1:n, 1:n, 1:n)
    u(n + 1:n + 2, 1:n, 1:n) = u(1:2, 1:n, 1:n)
    u(1:n, -1:0, 1:n) = u(1:n, n - 1:n, 1:n)
    u(1:n, n + 1:n + 2, 1:n) = u(1:n, 1:2, 1:n)
    u(1:n, 1:n, -1:0) = u(1:n, 1:n, n - 1:n)
    u(1:n, 1:n, n + 1:n + 2) = u(1:n, 1:n, 1:2)
  end subroutine fill_halo

  subroutine advance(n, r, u, v)
    integer, intent(in) :: n
    real(dp), intent(in) :: r, u(-1:n + 2, -1:n + 2, -1:n + 2)
    real(dp), intent(inout) :: v(-1:n + 2, -1:n + 2, -1:n + 2)
    real(dp) :: near, far
    integer :: i, j, k
    do k = 1, n
      do j = 1, n
        do i = 1, n
          near = u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1)
          far = u(i - 2, j, k) + u(i + 2, j, k) + u(i, j - 2, k) + u(i, j + 2, k) + u(i, j, k - 2) + u(i, j, k + 2)
          v(i, j, k) = u(i, j, k) + r / 12 * (16 * near - far - 90 * u(i, j, k))
        end do
      end do
    end do
  end subroutine advance
end module diffusion

program halo_stencil
  use diffusion
  implicit none
  real(dp), parameter :: pi = 3.14159265358979323846_dp, r = 0.1_dp
  real(dp), allocatable :: u(:, :, :), v(:, :, :), wave(:)
  real(dp) :: theta, decay, error
  integer :: n, pairs, step, i, j, k

  n = argument(1, 160)
  pairs = argument(2, 40)
  allocate (u(-1:n + 2, -1:n + 2, -1:n + 2), v(-1:n + 2, -1:n + 2, -1:n + 2), wave(n))
  theta = 4 * pi / n
  do i = 1, n
    wave(i) = cos(theta * i + 0.3_dp)
  end do
  do k = 1, n
    do j = 1, n
      do i = 1, n
        u(i, j, k) = 1 + wave(i) * wave(j) * wave(k)
      end do
    end do
  end do

  do step = 1, pairs
    call fill_halo(n, u)
    call advance(n, r, u, v)
    call fill_halo(n, v)
    call advance(n, r, v, u)
  end do

  ! A Fourier mode decays by a known factor in each step.
  decay = (1 + r / 4 * (32 * cos(theta) - 2 * cos(2 * theta) - 30))**(2 * pairs)
  error = 0
  do k = 1, n
    do j = 1, n
      do i = 1, n
        error = max(error, abs(u(i, j, k) - 1 - decay * wave(i) * wave(j) * wave(k)))
      end do
    end do
  end do
  print '(a, es25.17)', 'mean square', sum(u(1:n, 1:n, 1:n)**2) / real(n, dp)**3
  print '(a, 2es25.17)', 'corners', u(1, 1, 1), u(n, n, n)
  if (error < 1.0e-11_dp) then
    print '(a)', 'PASS'
  else
    print '(a)', 'FAIL'
    stop 1
  end if

contains

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, *) argument
  end function argument
end program halo_stencil
