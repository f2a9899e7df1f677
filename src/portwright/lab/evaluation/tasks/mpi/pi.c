/* Pi by the midpoint rule, with the intervals dealt out to the ranks. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    int intervals = 0;
    double part = 0, pi = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        intervals = 1000;
    }
    MPI_Bcast(&intervals, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = rank; i < intervals; i += size) {
        double x = (i + 0.5) / intervals;
        part += 4 / (1 + x * x) / intervals;
    }
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        puts(fabs(pi - acos(-1)) < 1e-6 ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
