C     Fixed form, COMMON, labels, and a second file.
      PROGRAM OLD
      PARAMETER (N = 23)
      COMMON /GRID/ U(N, N), V(N, N)
      DO 10 J = 1, N ! split
      DO 10 I = 1, N
         U(I, J) = I + MOD(J, 3)
   10    V(I, J) = 0
      DO 20 K = 1, 3
         CALL SWEEP(TOTAL)
   20 CONTINUE
      WRITE (6, 30) TOTAL, (U(5, J), J = 1, N)
   30 FORMAT (8F9.0)
      END
