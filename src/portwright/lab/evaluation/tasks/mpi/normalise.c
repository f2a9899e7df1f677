/* Scales a distributed vector to length 1. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    double x[8], local = 0, total = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < 8; i++) {
        x[i] = 3;
        local += x[i] * x[i];
    }
    MPI_Allreduce(&local, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < 8; i++) {
        x[i] /= sqrt(total);
    }
    if (rank == 0)
        puts(fabs(x[0] * x[0] * 8 * size - 1) < 1e-12 ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
