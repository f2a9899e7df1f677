! A radix-2 fast Fourier transform of a batch of signals, used to shift each by a fraction of a sample.
! Usage: fft [length, a power of two] [signals] [shifts]
module fourier
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  real(dp), parameter :: pi = 3.14159265358979323846_dp
contains

  subroutine transform(n, twiddle, x)
    integer, intent(in) :: n
    complex(dp), intent(in) :: twiddle(0:n / 2 - 1)
    complex(dp), intent(inout) :: x(0:n - 1)
    complex(dp) :: t
    integer :: i, j, bit, half, start, k

    j = 0
    do i = 1, n - 1
      bit = n / 2
      do while (iand(j, bit) /= 0)
        j = ieor(j, bit)
        bit = bit / 2
      end do
      j = ior(j, bit)
      if (i < j) then
        t = x(i)
        x(i) = x(j)
        x(j) = t
      end if
    end do

    half = 1
    do while (half < n)
      do start = 0, n - 1, 2 * half
        do k = 0, half - 1
          t = twiddle(k * (n / (2 * half))) * x(start + half + k)
          x(start + half + k) = x(start + k) - t
          x(start + k) = x(start + k) + t
        end do
      end do
      half = 2 * half
    end do
  end subroutine transform
end module fourier

program fft
  use fourier
  implicit none
  real(dp), parameter :: shift = 0.37_dp
  complex(dp), allocatable :: x(:, :), forward(:), backward(:), phase(:)
  real(dp) :: error
  integer :: n, signals, shifts, pass, s, k

  n = argument(1, 4096)
  signals = argument(2, 128)
  shifts = argument(3, 40)
  if (n < 64 .or. iand(n, n - 1) /= 0) error stop 'the length must be a power of two, at least 64'
  allocate (x(0:n - 1, signals), forward(0:n / 2 - 1), backward(0:n / 2 - 1), phase(0:n - 1))
  do k = 0, n / 2 - 1
    forward(k) = exp(cmplx(0, -2 * pi * k / n, dp))
  end do
  backward = conjg(forward)
  do k = 0, n - 1
    phase(k) = exp(cmplx(0, 2 * pi * shift * merge(k, k - n, k < n / 2) / n, dp)) / n
  end do
  do s = 1, signals
    do k = 0, n - 1
      x(k, s) = waveform(s, real(k, dp))
    end do
  end do

  do pass = 1, shifts
    do s = 1, signals
      call transform(n, forward, x(:, s))
      x(:, s) = x(:, s) * phase
      call transform(n, backward, x(:, s))
    end do
  end do

  ! The signals are band-limited, so the shift is exact.
  error = 0
  do s = 1, signals
    do k = 0, n - 1
      error = max(error, abs(x(k, s) - waveform(s, k + shifts * shift)))
    end do
  end do
  print '(a, 2es25.17)', 'first sample', x(0, 1)
  print '(a, 2es25.17)', 'last sample', x(n - 1, signals)
  print '(a, es25.17)', 'mean power', sum(real(x * conjg(x), dp)) / size(x)
  if (error < 1.0e-10_dp) then
    print '(a)', 'PASS'
  else
    print '(a)', 'FAIL'
    stop 1
  end if

contains

  pure complex(dp) function waveform(s, t)
    integer, intent(in) :: s
    real(dp), intent(in) :: t
    waveform = cmplx(cos(2 * pi * (1 + mod(s, 29)) * t / n), 0.5_dp * sin(2 * pi * (1 + mod(s, 7)) * t / n), dp)
  end function waveform

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(len=32) :: text
    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, *) argument
  end function argument
end program fft
