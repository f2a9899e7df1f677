/* Transposes a square matrix of which each rank has one row. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    int row[64], column[64] = {0}, right = 1, all_right = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int j = 0; j < size; j++) {
        row[j] = 100 * rank + j + 1;
    }
    MPI_Alltoall(row, 1, MPI_INT, column, 1, MPI_INT, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++) {
        right = right && column[i] == 100 * i + rank + 1;
    }
    MPI_Reduce(&right, &all_right, 1, MPI_INT, MPI_LAND, 0, MPI_COMM_WORLD);
    if (rank == 0)
        puts(all_right ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
