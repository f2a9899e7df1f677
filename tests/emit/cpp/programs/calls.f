      PROGRAM CALLS
      EXTERNAL SQUARE, FILL, PICK
      INTRINSIC SQRT, IABS
      REAL A(3,2), W(4)
      CHARACTER*5 LABEL
      CHARACTER*3 SHORT(2)
      AREA(R, K) = K*SCALE*R**2
      SCALE = 3
      PRINT *, AREA(2.0, 2), APPLY(SQUARE, 3.0), ONWARD(SQRT, 16.0)
      PRINT *, IAPPLY(IABS, -4)
      CALL FILL(A, 6)
      CALL FILL(A(2,2), 2)
      PRINT *, A
      CALL USING(FILL, W)
      PRINT *, W
      CALL PAIRS(W, 2)
      PRINT *, W
      N = 1
      CALL BUMP(N)
      CALL BUMP((N))
      CALL BUMP(N + 1)
      CALL FIRST(A)
      PRINT *, N, LABEL(7)
      SHORT(1) = 'abc'
      SHORT(2) = 'def'
      CALL SHOW(SHORT, 2)
      DO 30 K = 0, 2
         CALL PICK(K, *10, *20)
         PRINT *, 'normal'
         GO TO 30
   10    PRINT *, 'first'
         GO TO 30
   20    PRINT *, 'second'
   30 CONTINUE
      CALL RELAY(PICK)
      ASSIGN 50 TO LATER
      GO TO LATER, (40, 50)
   40 PRINT *, 'skipped'
   50 GO TO (60, 70), N
   60 PRINT *, 'one'
   70 IF (SQUARE(0.0)) 80, 90, 60
   80 PRINT *, 'negative'
   90 CALL DELETE(NEW, 3)
      PRINT *, NEW, GAMMA2(1.0)
      END
      FUNCTION SQUARE(X)
      SQUARE = X*X
      END
      FUNCTION APPLY(F, X)
      APPLY = F(X) + F(X + 1)
      END
      FUNCTION IAPPLY(IFUN, I)
      IAPPLY = IFUN(I)
      END
      FUNCTION ONWARD(F, X)
      EXTERNAL F
      ONWARD = APPLY(F, X)
      END
      SUBROUTINE FILL(V, N)
      REAL V(N)
      DO 10 I = 1, N
   10 V(I) = 10*N + I
      END
      SUBROUTINE USING(SUB, V)
      REAL V(*)
      CALL SUB(V(1), 4)
      END
      SUBROUTINE PAIRS(C, N)
      COMPLEX C(N)
      C(N) = CONJG(C(1))
      END
      SUBROUTINE BUMP(K)
      K = K + 1
      END
      SUBROUTINE FIRST(X)
      CALL SECND(X)
      END
      SUBROUTINE SECND(V)
      REAL V(2)
      PRINT *, V
      END
      CHARACTER*(*) FUNCTION LABEL(K)
      LABEL = 'number'
      LABEL(LEN(LABEL):) = CHAR(48 + K)
      END
      SUBROUTINE SHOW(S, N)
      CHARACTER*(*) S(N)
      PRINT *, LEN(S(1)), S(N)
      END
      SUBROUTINE PICK(K, *, *)
      RETURN K
      END
      SUBROUTINE RELAY(SUB)
      CALL SUB(2, *10, *20)
   10 PRINT *, 'wrong'
   20 END
      SUBROUTINE DELETE(INT, CLASS)
      INTEGER CLASS, ERRNO
      ERRNO = CLASS
      INT = ERRNO
      END
      FUNCTION GAMMA2(X)
      EXTERNAL Y0
      GAMMA2 = Y0(X)
      END
      FUNCTION Y0(X)
      Y0 = X + 41
      END
