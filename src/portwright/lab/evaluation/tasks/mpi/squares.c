/* Rank 0 hands four numbers to each rank, and collects their squares. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    int all[256], mine[4] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) {
        for (int i = 0; i < 4 * size; i++)
            all[i] = i;
    }
    MPI_Scatter(all, 4, MPI_INT, mine, 4, MPI_INT, 0, MPI_COMM_WORLD);
    for (int i = 0; i < 4; i++) {
        mine[i] *= mine[i];
    }
    MPI_Gather(mine, 4, MPI_INT, all, 4, MPI_INT, 0, MPI_COMM_WORLD);
    int last = 4 * size - 1;
    if (rank == 0)
        puts(all[last] == last * last ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
