module words
  implicit none
  character(*), parameter :: greeting = 'it''s "here" \ ??/'
  character(12), parameter :: padded = 'ab' // repeat('-', 3)
contains
  function doubled(s) result(r)
    character(*), intent(in) :: s
    character(2*len(s)) :: r
    r = s // s // 'lost'
  end function
  subroutine shorten(s, note)
    character(3) :: s
    character(*), optional :: note
    s = 'wxyz'
    if (present(note)) note(1:1) = '!'
  end subroutine
  subroutine scratch(n)
    integer, intent(in) :: n
    character(n) :: work
    work = 'abcdef'
    print *, '[', work, ']', len(work)
  end subroutine
end module

program strings
  use words
  implicit none
  character(8) :: a, b, list(3)
  character(4) :: halves(2)
  character(1) :: c
  character(:), allocatable :: grown
  character(6) :: left, right
  common /names/ left, right
  equivalence (b, halves)
  integer :: i
  a = 'ab'
  print *, '[', a, ']', a == 'ab', 'ab' == 'ab  ', 'a' < 'a' // achar(9), a > 'aa', lge(a, 'b'), llt('A', a)
  a = 'abcdefghij'
  a(3:) = a(1:6)
  a(5:4) = 'no'
  print *, a, a(:2), a(7:), len(a(5:2)), 'literal'(2:4)
  b = 'firstsec'
  print *, halves(2), '|', halves(1)(2:3)
  print *, greeting, len(greeting), padded, '|', doubled(a(1:2)), doubled('')
  call shorten(a)
  call shorten(a(5:8), b)
  print *, a, b
  call scratch(3)
  call scratch(-2)
  a = '  x y'
  print *, adjustl(a), '|', adjustr(a), '|', trim(a), '|', len_trim(a), len_trim('  ')
  print *, index(a, 'y'), index(a, ' ', back=.true.), index(a, ''), index(a, '', .true.), index('a', 'abc')
  print *, scan(a, 'yx'), scan(a, 'yx', .true.), verify(a, ' x'), verify(a, ' xy'), verify(a, ' ', back=.true.)
  c = char(200)
  print *, ichar(c), iachar('A'), c > 'z', max('b', 'abc'), '|', min(a, 'z', c), len(a, kind=8)
  grown = ''
  do i = 1, 3
    grown = grown // achar(96 + i) // grown
    list(i) = grown
  end do
  print *, grown, len(grown), list, list(3)(2:3)
  list = trim(grown // 'z ')
  print *, list, merge(a // 'x', b // 'y', i > 0)
  left = 'abcdef'
  right = 'ghijkl'
  call whole_block
  select case (trim(list(2)))
  case ('a':'ab')
    print *, 'early'
  case ('aba', 'z')
    print *, 'exact'
  end select
  print '(a)', 'two' // new_line('a') // 'lines, and ü'
end program

subroutine whole_block
  character(12) :: both
  common /names/ both
  print *, both(5:8)
end subroutine
