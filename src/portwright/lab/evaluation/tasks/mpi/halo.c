/* Diffusion on a periodic line, with one ghost cell at each end of a block. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank, size;
    double u[6] = {0}, v[6], local = 0, total = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    u[1] = 1;
    u[4] = 2;
    for (int step = 0; step < 3; step++) {
        MPI_Sendrecv(&u[4], 1, MPI_DOUBLE, right, 0, &u[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 0, &u[5], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 1; i <= 4; i++)
            v[i] = 0.25 * (u[i - 1] + 2 * u[i] + u[i + 1]);
        for (int i = 1; i <= 4; i++)
            u[i] = v[i];
    }
    for (int i = 1; i <= 4; i++) {
        local += u[i];
    }
    MPI_Reduce(&local, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        puts(total == 3 * size ? "PASS" : "FAIL");
    MPI_Finalize();
    return 0;
}
