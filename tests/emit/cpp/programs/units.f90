! How program units see each other, and the order of calls that have effects.
module shapes
  implicit none
  private
  public :: area, tally, hook, reset, draw, grid, span, shared
  type :: grid
    real(8) :: cells(3000000)
  end type
  real :: span(2), low
  integer :: shared
  equivalence (span(1), low)
  common /counts/ shared
  data span /1.0, 2.0/
  enum, bind(c)
    enumerator :: red = 2, green
  end enum
  interface
    module real function area(r)
      real, intent(in) :: r
    end function
    module subroutine tally(n)
      integer :: n
    end subroutine
  end interface
  procedure(draw), pointer :: hook => draw
  integer :: state = green
contains
  real function draw()
    state = mod(state*5 + 1, 64)
    draw = state + low
  end function
  subroutine reset
    state = red
  end subroutine
end module

submodule (shapes) bodies
  integer :: calls = 0
contains
  module procedure area
    area = 3*r*r
  end procedure
  module subroutine tally(n)
    integer :: n
    calls = calls + 1
    n = calls + state
  end subroutine
end submodule

module time
  integer :: state = 7, draw = 8
  real, parameter :: weights(*) = [0.25, 0.75]
  integer, parameter :: total = size(weights) + nint(sum(weights))
contains
  subroutine both(v)
    real :: v(total)
    v = 1
  end subroutine
end module

program units
  use shapes
  use time, turns => draw
  implicit none
  type pair
    sequence
    integer :: a, b
  end type
  type(pair) :: p
  integer :: n, i, letters
  integer, allocatable :: maybe(:)
  real :: v(total)
  character(4) :: word
  character(2), external :: clipped
  print *, cmplx(draw(), draw()), max(draw(), 2*draw()), cmplx(draw(), 0.) - cmplx(hook(), 0.)
  call two(draw(), draw())
  call reset
  call tally(n)
  print *, n, area(2.), turns, state, span
  shared = 5
  p = pair(1, 2)
  call outside(p)
  call roomy(2)
  call both(v)
  print *, v
  print *, v, clipped()
  if (allocated(maybe)) then
    if (sum(maybe*2) > 0) print *, 'never'
  end if
  block
    integer :: n
    real :: local(2)
    n = 9
    do concurrent (i=1:2)
      local(i) = n*i
    end do
    print *, local
  end block
  letters = transfer('wxyz', letters)
  call spell(letters)
  word = 'abcd'
  call number(word)
  call number(4hefgh)
  call corners
contains
  subroutine two(x, y)
    real :: x, y
    print *, x, y, n*0
  end subroutine
end program

subroutine outside(q)
  type pair
    sequence
    integer :: a, b
  end type
  type(pair) :: q
  common /counts/ k
  print *, q, k
end subroutine

subroutine corners
  type link
    type(knot), pointer :: next
  end type
  type knot
    integer :: id, ends(3)
  end type
  type(link) :: head
  type(knot), target :: knots(2)
  character(5) :: partly, joined*7, left*4
  data knots%id /1, 2/, knots(1)%ends(3:1:-1) /3, 4, 5/, knots(2)%ends /3*6/, partly(2:3) /'ab'/
  joined(left) = left//'end'
  head%next => knots(2)
  k = 0
  print *, knots(step()), head%next%id, k, '<', partly, '>', joined('x'), selected_int_kind(9 + k)
contains
  integer function step()
    k = k + 1
    step = k
  end function
end subroutine

subroutine roomy(k)
  use shapes, only: grid
  type(grid) :: g
  g%cells(k) = k
  print *, g%cells(2)
end subroutine

character(2) function clipped()
  clipped = 'long'
end function

subroutine spell(text)
  character(4) :: text
  print *, text
end subroutine

subroutine number(k)
  print '(a4)', k
end subroutine
