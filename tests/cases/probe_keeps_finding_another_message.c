/*
 * ranks: 2
 * command: run
 * expect: stall
 * stall: 1s
 * culprit: 1
 * cause: The loop ignores the message that its probe finds, so it never sees the one behind it.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Send(&rank, 1, MPI_INT, 1, 1, MPI_COMM_WORLD); /* CITE */
        MPI_Send(&rank, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
    } else {
        do
            MPI_Probe(0, MPI_ANY_TAG, MPI_COMM_WORLD, &status); /* CITE */
        while (status.MPI_TAG != 2);
    }
    MPI_Finalize();
    return 0;
}
