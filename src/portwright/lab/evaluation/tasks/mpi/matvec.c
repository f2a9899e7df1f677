/* A matrix-vector product. Each rank has two rows, and two elements of the vector. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    double piece[2], whole[128] = {0}, y[2] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < 2; i++) {
        piece[i] = 2 * rank + i + 1;
    }
    MPI_Allgather(piece, 2, MPI_DOUBLE, whole, 2, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 2 * size; j++)
            y[i] += (2 * rank + i + 1) * whole[j];
    }
    if (rank == 0)
        puts(y[0] == size * (2 * size + 1) ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
