      SUBROUTINE SWEEP(TOTAL)
      PARAMETER (N = 23)
      COMMON /GRID/ A(N, N), B(N, N)
      TOTAL = 0
      DO 20 J = 2, N - 1 ! split
         DO 10 I = 1, N
            B(I, J) = A(I, J - 1) + A(I, J + 1)
            TOTAL = TOTAL + B(I, J)
   10    CONTINUE
   20 CONTINUE
      DO 30 J = 1, N ! split
      DO 30 I = 1, N
   30 A(I, J) = B(I, J)
      RETURN
      END
