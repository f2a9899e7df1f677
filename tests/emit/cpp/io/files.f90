! Every file that this leaves behind must have gfortran's bytes.
program files
  implicit none
  type point
    integer :: id
    real :: x(2)
    character(3) :: tag
  end type
  call sequential_text
  call non_advancing
  call listed
  call unformatted
  call direct
  call streams
  call inquiries
  call failures
  call internal
  call namelists
  endfile 21
  rewind 21
  write (21) 1
  write (20, '(a)', advance='no') 'left open'
  stop 3
contains
  subroutine sequential_text
    integer :: i, n, status, v(10)
    character(10) :: word
    open (10, file='text.txt', status='replace')
    write (10, '(i3)') (i, i = 1, 5)
    backspace 10
    backspace 10
    read (10, *) n
    write (10, '(a)') 'over'
    rewind 10
    read (10, '(i3)', end=5, err=4) (v(i), i = 1, 10)
4   print *, 'bad value', v(:4), n
5   rewind 10
    read (10, '(/i3)') n
    endfile 10
    rewind 10
    read (10, *, end=10) (v(i), i = 1, 10)
10  print *, v(:2)
    read (10, *, iostat=status) n
    print *, status
    backspace 10
    write (10, 20) 'tail', 1.5, 2.5, 3.5
20  format (a, 2(1x, f4.1), :, ' more')
    close (10)
    open (newunit=n, file='text.txt', position='append')
    write (n, *) 'appended', n
    close (n)
    open (10, file='text.txt', action='read')
    read (10, '()')
    read (10, *)
    read (10, '(t3, a2, tl4, a)') word(1:2), word(3:)
    print *, word
    close (10)
    open (11, file='gone.txt')
    close (11, status='delete')
  end subroutine

  subroutine non_advancing
    character(4) :: piece
    integer :: status, got, i
    write (*, '(a, 3x)', advance='no') 'a'
    write (*, '(t2, a)', advance='no') 'b'
    write (*, '(a, $)') 'c'
    write (*, *) 'd'
    open (10, file='pieces.txt', access='stream')
    write (10) 'abcdefghij' // achar(13) // achar(10) // achar(10) // 'klmn' // achar(10) // 'end'
    close (10)
    open (10, file='pieces.txt')
    do i = 1, 8
      piece = '????'
      read (10, '(a)', advance='no', iostat=status, size=got) piece
      print *, status, got, '[', piece, ']'
    end do
    rewind 10
    do
      read (10, '(a)', advance='no', eor=10) piece
    end do
10  print *, piece
    close (10)
    open (10, file='unfinished.txt')
    write (10, '(i2)', advance='no') 1, 2
    write (10, '(i2)', advance='no') 3
    close (10)
  end subroutine

  subroutine listed
    integer :: a(6), n
    integer(1) :: small
    integer(2) :: short
    real(8) :: x(3)
    complex :: z
    logical :: flag
    character(12) :: s, t
    type(point) :: p(2)
    open (10, status='scratch')
    write (10, '(a)') '3 2*7,', '', ' ,9 1.5d0', '2*, (1,', ' 2) .true. "two', ' lines" bare/ 5', '1 2 3 abc 4 5 6 d'
    rewind 10
    a = -1
    x = -1
    read (10, *) n, a(:n), a(5), x, z, flag, s, t, a(6)
    read (10, *) p
    print *, a, x, z, flag, s, t
    print *, p, p%id, a([2, 1]), a(6:1:-2) + 1
    small = 3
    short = 4
    print *, small + small, short * short, 5_8, n > 2, huge(1_8), 1.0_10, 2.0_16
    print *
    write (*, *, delim='quote') 'a"b', 'c', 1
    write (*, *, decimal='comma') 1.5, z
    close (10)
  end subroutine

  subroutine unformatted
    real(8) :: big(200000)
    integer :: i, n, status
    logical :: flag
    complex :: z
    character(5) :: s
    type(point) :: p
    big = [(i, i = 1, size(big))]
    p = point(1, [2, 3], 'abc')
    open (10, file='records.bin', form='unformatted')
    write (10) 1, .true., (1.0, 2.0), 'hello', n > n
    write (10)
    write (10) big
    write (10) p, big(1:5:2), 1_2
    backspace 10
    backspace 10
    read (10) big(2), big(1)
    read (10) p
    read (10, iostat=status) n
    print *, big(:2), p, status
    rewind 10
    read (10) n, flag, z, s
    read (10, iostat=status) i
    print *, n, flag, z, s, status
    close (10)
    open (10, file='swapped.bin', form='unformatted', convert='big_endian')
    write (10) 258, z, s, 1d0
    backspace 10
    read (10) n, z
    print *, n, z
    close (10)
    inquire (iolength=n) p, z, big(:3)
    print *, n
  end subroutine

  subroutine direct
    integer :: n, m, status
    character(30) :: message
    open (10, file='direct.bin', access='direct', recl=12)
    write (10, rec=3) 3, 30
    write (10, rec=1) 1, 10, 100
    read (10, rec=3) n, m
    inquire (10, nextrec=m)
    read (10, rec=9, iostat=status, iomsg=message) n
    print *, n, m, status, message
    write (10, rec=2, iostat=status) 1d0, 2d0
    print *, status
    close (10)
    open (10, file='direct.txt', access='direct', form='formatted', recl=6)
    write (10, '(i3)', rec=2) 1, 2
    write (10, '(a)', rec=1) 'abcdef'
    read (10, '(i3/i3)', rec=2) m, n
    inquire (10, nextrec=status)
    print *, m, n, status
    close (10)
  end subroutine

  subroutine streams
    integer :: n, place, status
    character(4) :: s
    open (10, file='stream.bin', access='stream')
    write (10) 1, 'abcd', 2
    write (10, pos=6) 'X'
    inquire (10, pos=place, size=n)
    read (10, pos=5) s
    print *, place, n, s
    read (10, iostat=status) n, place
    print *, status, n
    close (10)
    open (10, file='stream.txt', access='stream', form='formatted')
    write (10, '(a)') 'one', 'two'
    inquire (10, pos=place)
    write (10, '(a)') 'three', 'four'
    read (10, '(a)', pos=place, advance='no') s
    inquire (10, pos=n)
    write (10, '(a)', pos=place) '3'
    print *, place, n, s
    close (10)
  end subroutine

  subroutine describe(unit)
    integer, intent(in) :: unit
    character(18) :: w(18)
    logical :: exists, opened, named
    integer :: number, length, next
    w = '?'
    inquire (unit, exist=exists, opened=opened, named=named, number=number, recl=length, nextrec=next, name=w(1), &
             access=w(2), sequential=w(3), direct=w(4), form=w(5), formatted=w(6), unformatted=w(7), blank=w(8), &
             position=w(9), action=w(10), read=w(11), write=w(12), readwrite=w(13), delim=w(14), pad=w(15), &
             stream=w(16), sign=w(17), round=w(18))
    print '(3l2, 3(1x, i0), *(1x, a))', exists, opened, named, number, length, next, (trim(w(next)), next = 1, 18)
  end subroutine

  subroutine inquiries
    logical :: exists, opened
    integer :: number, bytes
    character(12) :: w(3)
    call describe(10)
    open (10, file='text.txt', blank='zero', delim='apostrophe', pad='no', action='read', recl=80)
    call describe(10)
    read (10, *)
    call describe(10)
    inquire (file='./text.txt', exist=exists, opened=opened, number=number, size=bytes)
    print *, exists, opened, number, bytes
    open (10, file='direct.bin', access='direct', recl=12)
    call describe(10)
    close (10)
    open (10, file='stream.bin', access='stream', position='append')
    call describe(10)
    close (10)
    open (10, file='text.txt')
    read (10, *)
    rewind 10
    call describe(10)
    close (10)
    inquire (file='text.txt', exist=exists, opened=opened, number=number, size=bytes, name=w(1), read=w(2), form=w(3))
    print *, exists, opened, number, bytes, w
    inquire (file='gone.txt', exist=exists, size=bytes)
    print *, exists, bytes
  end subroutine

  subroutine failures
    integer :: status(12), n
    character(70) :: message(12)
    character(8) :: form
    message = ''
    open (10, file='gone.txt', status='old', iostat=status(1), iomsg=message(1))
    open (10, file='text.txt', status='new', iostat=status(2), iomsg=message(2))
    form = 'sideways'
    open (10, file='text.txt', form=form, iostat=status(3), iomsg=message(3))
    open (10, file='text.txt', action='read')
    open (11, file='text.txt', iostat=status(4), iomsg=message(4))
    write (10, *, iostat=status(5), iomsg=message(5)) 1
    read (10, iostat=status(6), iomsg=message(6)) n
    read (10, '(i1)', rec=1, iostat=status(7), iomsg=message(7)) n
    read (form, *, iostat=status(8), iomsg=message(8)) n
    read (form, '(i4)', iostat=status(9), iomsg=message(9)) n
    write (form, '(i9)', iostat=status(10), iomsg=message(10)) 1
    form = ''
    read (form, *, iostat=status(11), iomsg=message(11)) n
    open (12, file='.', iostat=status(12))
    print '(i5, 1x, a)', (status(n), trim(message(n)), n = 1, 12)
    close (10)
  end subroutine

  subroutine internal
    character(12) :: lines(3), form(2)
    integer :: a(4), label
    write (lines, '(2i3)') 1, 2, 3
    lines(3) = '4'
    read (lines, *) a
    write (lines(2)(4:), '(i0.3)') 7
    form = ['(3(a, "|"), ', ' 4i2)       ']
    print form, lines, a
    write (lines(1), '(a, i0, a)') '(f', 8, '.2)'
    print trim(lines(1)) // ' ', 1.005
    call any_length(lines)
    assign 30 to label
    if (a(1) == 1) assign 40 to label
    print label, a(1)
30  format ('thirty', i2)
40  format (5hforty, i2)
  end subroutine

  subroutine any_length(lines)
    character(*) :: lines(:)
    write (lines, '(a)') 'first', 'second'
    print *, lines, lines(2:1:-1)
  end subroutine

  subroutine namelists
    integer :: n, grid(0:2, 2), many(12), status
    real :: x, v(4)
    logical :: on, t(2)
    complex :: z
    character(6) :: name, names(2)
    type(point) :: p, ps(2)
    character(60) :: line, message
    namelist /setup/ n, x, on, z, name, grid, v, t, names, p, ps, many
    n = 0; x = 0; on = .false.; z = 0; name = ''; grid = 0; v = 0; t = .false.; names = 'x'
    p = point(0, 0, ''); ps = p
    many = [1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 10, 11]
    open (10, file='setup.nml')
    write (10, '(a)') 'notes', '&other n=9 /', ' &SETUP  ! a comment', ' N = 5, x=1e3 on=t', 't = t f z=(1, 2)', &
      "name='it''s' names(2)(2:3)='yz'", 'grid(:, 2) = 2*7, 8 grid(1,1)=4', 'v = 1,,3 ! more', &
      "p = 1, 2*2.5, 'abc' ps(2)%x(2) = 9 ps(1)%id=6", '/', '$setup v(2) = 5, 6', '$end', '&setup nope=1 /'
    rewind 10
    read (10, nml=setup)
    write (*, nml=setup)
    read (10, setup)
    print *, v
    read (10, setup, iostat=status, iomsg=message)
    print *, status, message
    close (10)
    open (10, file='written.nml', delim='apostrophe')
    write (10, setup)
    rewind 10
    n = 0; ps(2)%x = 0; many = 0
    read (10, setup)
    read (10, setup, iostat=status)
    close (10)
    line = '&setup x=2.5, names=2*"q" /'
    read (line, nml=setup)
    print *, n, x, names, ps, many, status
  end subroutine
end program
