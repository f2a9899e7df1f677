/* Each rank finds where its items end in a shared list; rank 0 learns the length. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    int count, end = 0, length = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    count = 0;
    for (int item = 0; item <= rank; item++) {
        count += 1;
    }
    MPI_Scan(&count, &end, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    int first = end - count;
    int last = first + count;
    MPI_Reduce(&last, &length, 1, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        puts(length == size * (size + 1) / 2 ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
