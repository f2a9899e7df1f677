! Each DO says whether its iterations are independent (parallel) or not (ordered).
module m
  implicit none
  type cell
    real :: x(3), w
    real, allocatable :: h(:)
    real, pointer :: p(:) => null()
  end type
  type, extends(cell) :: big
  end type
  real :: g(100), tmp
  real, target :: tt(100)
contains
  elemental real function sq(x)
    real, intent(in) :: x
    sq = x*x
  end function
  elemental subroutine inc(x)
    real, intent(inout) :: x
    x = x+1
  end subroutine
  function vec(n) result(r)
    integer n
    real r(n)
    r = tmp
  end function
  subroutine t(a, b, c, n, cs, o, s, z, idx)
    integer n, i, j, k, idx(n)
    real a(n,n), b(n), c(0:n), w(10), x, y
    type(cell) cs(n)
    type(big) o
    complex z(n), zz
    character(100) s
    character(4) u
    real, pointer :: p(:), q(:)
    real, allocatable :: h(:)
    do j=1,n ! parallel
      a(:,j) = sq(a(:,j)) + b
    end do
    do j=2,n ! ordered
      a(:,j) = sq(a(:,j-1))
    end do
    do j=1,n ! ordered
      call inc(a(:,1))
    end do
    do j=1,n ! ordered
      where (a(1:10,j)>0) w = a(1:10,j)
      b(j) = sum(w)
    end do
    do j=1,n ! parallel
      where (a(:,j)>0)
        a(:,j) = 1
      elsewhere
        a(:,j) = 2
      end where
    end do
    do j=1,n ! parallel
      forall (i=1:n) a(i,j) = b(i)
    end do
    do j=1,n ! ordered
      forall (i=1:10, a(i,j)>0) w(i) = a(i,j)
      b(j) = sum(w)
    end do
    do j=1,n ! ordered
      forall (i=1:n) a(j,i) = a(i,j)
    end do
    associate (t1=>tmp)
    do j=1,n ! ordered
      t1 = b(j)
      c(j) = t1
    end do
    end associate
    do j=1,n ! parallel
      associate (col=>a(:,j))
        do i=1,n ! parallel
          col(i) = b(i)
        end do
      end associate
    end do
    associate (lo=>c(0:n-1))
    do j=1,n ! ordered
      lo(j) = c(j)
    end do
    end associate
    do j=1,n ! ordered
      cs(:)%x(1) = cs(j)%x(1) + 1
    end do
    do j=1,3 ! parallel
      cs(:)%x(j) = 1
    end do
    do j=1,n ! ordered
      cs(j)%w = sum(cs%w)
    end do
    do j=1,n ! ordered
      cs(j)%p(1) = j
    end do
    do j=1,n ! parallel
      cs(j)%h(1) = j
    end do
    do j=1,n ! ordered
      cs(j)%h(1) = size(cs(1)%h) + cs(1)%h(1)
    end do
    do j=1,3 ! ordered
      o%cell = cs(j)
      b(j) = o%w
      o%w = 1
      c(j) = o%cell%w
    end do
    do j=1,n ! ordered
      if (b(j)>0) zz%re = b(j)
      zz%im = 1
      z(j) = zz
    end do
    do j=1,n ! ordered
      zz%im = j
      z(j) = zz
      zz%re = j
    end do
    do j=1,n ! ordered
      u(1:1) = 'a'
      s(j:j) = u(2:2)
      u(2:2) = achar(j)
    end do
    do j=1,n ! ordered
      s(j:j+1) = 'ab'
    end do
    p => tt(2:); q => tt
    do j=1,99 ! ordered
      p(j) = q(j)
    end do
    p(0:) => tt
    do j=1,99 ! ordered
      p(j) = tt(j)
    end do
    do j=1,n ! ordered
      h = vec(j)
      b(j) = h(1)
    end do
    do j=1,n ! ordered
      tmp = j
      a(:,j) = vec(n)
    end do
    do j=1,n ! ordered
      b(idx(1:j)) = 1.0*j
    end do
    do j=1,n ! parallel
      block
        real r(4)
        r = a(1:4,j)
        b(j) = sum(r)
      end block
    end do
    do j=1,n ! ordered
      block
        real :: r = 0
        r = r + 1
        b(j) = r
      end block
    end do
    do concurrent (i=1:n, j=1:n) ! parallel
      a(i,j) = 0
    end do
    do j=1,n ! ordered
      b(j) = sum([(b(i), i=1,j)])
    end do
    do j=1,n ! ordered
      call mvbits(j,0,1,k,j)
      idx(j) = k
    end do
    do j=1,n ! ordered
      k = j
      call inner
    end do
    do j=1,n ! ordered
      w(1:j) = 1.0*j
      b(j) = w(10-j)
    end do
    do j=1,n ! ordered
      w(10:1:-2) = 1.0*j
      b(j) = w(3); w(3) = j
    end do
    do j=1,n ! ordered
      cs(1) = cs(j)
    end do
    do j=1,n ! ordered
      z(j)%re = z(j+1)%re
    end do
  contains
    subroutine inner
      b(k) = k
    end subroutine
  end subroutine
end module
subroutine old(a,n)
  real a(n), e(10), f(10)
  common /c/ x, y(5)
  equivalence (e(2), f(1)), (u,v)
  st(q) = q*r
  do 10 i=1,9 ! ordered
10 e(i) = f(i)
  do 20 i=1,n ! ordered
    r = a(i)
20 a(i) = st(a(i))
  do 30 i=1,n ! ordered
    u = a(i)
30 a(i) = v
  do 40 i=1,5 ! ordered
    y(i) = peek(i)
40 continue
  do 50 j=1,n ! ordered
    if (a(j) > 0) goto 50
    do 50 i=1,n ! ordered
      k = 1
50 continue
  do 60 i=1,n ! ordered
    if (a(i)) 61,62,62
61  t = a(i)
62  a(i) = t
60 continue
  do 70 i=1,n ! parallel
    if (a(i)) 71,72,72
71  t2 = -a(i)
    goto 73
72  t2 = a(i)
73  a(i) = t2
70 continue
  do 80 i=1,n ! ordered
    a(i) = en(i)
80 continue
end
function peek(i)
  common /c/ z(6)
  peek = z(i)
end
function fn(i)
  save
  k = 0
  entry en(i)
  k = k+i
  fn = k
end
