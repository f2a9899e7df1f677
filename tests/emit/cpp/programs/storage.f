C     Shared storage, initial values and saved state, as Fortran 77 has them.
      PROGRAM STORE
      INTEGER N, IA(6), BITS(2), HOLL
      PARAMETER (N = 3)
      REAL X, GRID(2,N), FLAT(6), PART(200)
      DOUBLE PRECISION D
      LOGICAL FLAGS(2)
      CHARACTER*6 WORD, NAMES(2)*3
      CHARACTER*3 TAIL
      COMPLEX Z
      REAL ZPARTS(2)
      COMMON /SAME/ X, IA
      COMMON /MIXED/ GRID, FLAGS
      COMMON K1, K2
      EQUIVALENCE (D, BITS), (FLAT(2), GRID(2,1)), (WORD(4:), TAIL)
      EQUIVALENCE (Z, ZPARTS)
      DATA WORD /'abcdef'/, NAMES /'ab', 'cdefg'/, HOLL /4HWXYZ/
      DATA (PART(I), I = 1, 200, 99) /1.5, 2*2.5/
      D = 1.0D0
      PRINT *, BITS, TAIL, NAMES, PART(1), PART(100), PART(199)
      WRITE (6, 10) HOLL
   10 FORMAT (1X, 5HHOLL=, A4)
      PRINT *, X, IA
      DO 20 I = 1, 6
   20 FLAT(I) = I
      FLAGS(1) = .FALSE.
      FLAGS(2) = .TRUE.
      Z = (1.0, -2.0)
      K1 = 7
      K2 = 8
      CALL OTHER
      PRINT *, X, IA(2), GRID(1,2), ZPARTS
      PRINT *, NEXT(), KEEP(1)
      PRINT *, NEXT(), KEEP(2)
      CALL PUSH(3)
      CALL PUSH(4)
      CALL TOTAL(I, IA)
      PRINT *, I, IA(1), TWICE(2.0), ITHRIC(2)
      CALL LARGE(2)
      END

      BLOCK DATA START
      COMMON /SAME/ Y, JA(6)
      DATA Y /2.5/, JA /2*1, 4*9/
      END

      SUBROUTINE OTHER
      COMPLEX C(3)
      COMMON /SAME/ Y, JA(6)
      COMMON /MIXED/ C, L1, L2
      COMMON // KS(2)
      PRINT *, C(2), L1, L2, KS
      Y = -Y
      JA(2) = 5
      C(2) = 0
      END

      FUNCTION NEXT()
      DATA LAST /10/
      LAST = LAST + 1
      NEXT = LAST
      END

      FUNCTION KEEP(K)
      SAVE
      IF (K .EQ. 1) M = 40
      M = M + K
      KEEP = M
      END

      SUBROUTINE PUSH(ITEM)
      INTEGER STACK(4), TOP, COPY(*)
      SAVE STACK
      DATA TOP /0/
      TOP = TOP + 1
      STACK(TOP) = ITEM
      RETURN
      ENTRY TOTAL(ISUM, COPY)
      ISUM = 0
      DO 10 I = 1, TOP
         COPY(I) = STACK(I)
   10 ISUM = ISUM + STACK(I)
      END

      FUNCTION TWICE(A)
      TWICE = 2*A
      RETURN
      ENTRY ITHRIC(J)
      ITHRIC = 3*J
      END

      SUBROUTINE LARGE(K)
      DOUBLE PRECISION WORK(4000000)
      WORK(K) = 1
      WORK(4000000) = 2
      PRINT *, WORK(K) + WORK(4000000)
      END
