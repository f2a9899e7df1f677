! Subscripts with an effect, arguments that are values, parent components, and default targets.
module parts
  implicit none
  integer :: calls = 0
  character(6) :: note = 'abc'
  type base
    integer :: x = 1
  end type
  type, extends(base) :: child
    integer :: y = 2
  end type
  type cell
    integer :: w(3) = 0
  contains
    procedure :: successor
    generic :: assignment(=) => successor
  end type
  type rule
    integer :: factor = 3
    procedure(scaled), pointer :: apply => scaled
    procedure(twice), pointer, nopass :: twice => twice
  end type
contains
  subroutine successor(new, old)
    class(cell), intent(inout) :: new
    class(cell), intent(in) :: old
    new%w = 0
    new%w = new%w + old%w + 1
  end subroutine
  subroutine clear(k)
    integer :: k(4)
    k = 0
  end subroutine
  integer function next()
    calls = calls + 1
    next = calls
  end function
  integer function scaled(self, k)
    class(rule), intent(in) :: self
    integer, intent(in) :: k
    scaled = self%factor * k
  end function
  integer function twice(k)
    integer, intent(in) :: k
    twice = 2 * k
  end function
  subroutine reset(b)
    type(base), intent(out) :: b(:)
  end subroutine
  subroutine reset_two(b)
    type(base), intent(out) :: b(2)
  end subroutine
  subroutine show(b)
    class(base), intent(in) :: b
    print *, same_type_as(b, base())
  end subroutine
  subroutine show_first(b)
    type(base), intent(in) :: b(:)
    call show(b(1))
  end subroutine
  subroutine overwrite(text)
    character(*) :: text
    note = 'zz'
    print *, text
  end subroutine
  subroutine fill(old, new)
    type(cell) :: old, new
    new%w = 9
    print *, old%w
  end subroutine
end module

program effects
  use parts
  implicit none
  type(cell) :: q(4)
  type(child) :: c(2)
  class(base), allocatable :: many(:)
  type(rule) :: r
  integer :: i, k(4) = 0
  k(next()) = next()
  print *, k
  calls = 0
  do i = next(), next() + 1
    print *, i
  end do
  c = child(5, 6)
  call reset(c%base)
  print *, c
  c%x = 5
  call reset_two(c%base)
  print *, c
  call show_first(c%base)
  allocate (many(2), source=child(7, 8))
  call show_first(many)
  call overwrite(trim(note))
  call fill((q(4)), q(4))
  q(4) = q(4)
  call clear(+k)
  print *, q(4)%w, k
  print *, r%apply(2), r%twice(4)
  stop 3, quiet=.true.
end program
