/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * culprit: 2
 * cause: Rank 2 alone makes a further round of the exchange, so the rank that it waits for is not to blame.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, in;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 5 + (rank == 2); step++) {
        MPI_Send(&step, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD);
        MPI_Recv(&in, 1, MPI_INT, (rank + 2) % 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    }
    MPI_Finalize();
    return 0;
}
