CFLAGS = -O2
LDLIBS = -lm

poisson: poisson.o grid.o

poisson.o grid.o: grid.h

clean:
	rm -f poisson *.o solution.txt
