! Each input line is one transfer: an action, a type, three values as bits, a format, and text to read.
program fields
  implicit none
  character(1) :: action
  character(80) :: form, given
  character(200) :: lines(4)
  integer :: which, status, k
  integer(16) :: bits(3)
  integer(4) :: i4(3)
  integer(8) :: i8(3)
  real(4) :: r4(3)
  real(8) :: r8(3)
  real(10) :: r10(3)
  real(16) :: r16(3)
  logical :: flags(3)
  character(5) :: words(3)
  complex(4) :: c4(3)
  complex(8) :: c8(3)
  open (9, status='scratch')
  do
    read (5, '(a1, i2, 3z32, 2a80)', iostat=status) action, which, bits, form, given
    if (status /= 0) exit
    lines = '?'
    if (action == 'f') then
      rewind (9); write (9, '(a)') trim(given); rewind (9)
    end if
    do k = 1, 3
      i4(k) = transfer(bits(k), i4(k)); i8(k) = transfer(bits(k), i8(k))
      r4(k) = transfer(bits(k), r4(k)); r8(k) = transfer(bits(k), r8(k))
      r10(k) = transfer(bits(k), r10(k)); r16(k) = transfer(bits(k), r16(k))
      c4(k) = transfer(bits(k), c4(k)); c8(k) = transfer(bits(k), c8(k))
      flags(k) = btest(bits(k), 0); words(k) = transfer(bits(k), words(k))
    end do
    select case (which)
#define CASE(n, v, shown) case (n); \
      if (action == 'w') write (lines, form, iostat=status) v; \
      if (action == 'l') write (lines, *, iostat=status) v; \
      if (action == 'r') read (given, form, iostat=status) v; \
      if (action == 'f') read (9, form, iostat=status) v; \
      if (action == 's') read (given, *, iostat=status) v; \
      if (scan(action, 'rfs') > 0) write (lines, shown) v
    CASE(1, i4, '(3i12)')
    CASE(2, i8, '(3i21)')
    CASE(3, r4, '(3z9)')
    CASE(4, r8, '(3z17)')
    CASE(5, r10, '(3es32.21e4)')
    CASE(6, r16, '(3z33)')
    CASE(7, flags, '(3l2)')
    CASE(8, words, '(3a6)')
    CASE(9, c4, '(6z9)')
    CASE(10, c8, '(6z17)')
    end select
    if (status /= 0) lines = '?'
    write (6, '(i0, 4("|", a))') status, (trim(lines(k)), k = 1, 4)
  end do
end program
