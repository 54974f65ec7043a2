/*
 * ranks: 3
 * command: check
 * expect: deadlock
 * code: message-race early-finalize
 * cause: The wildcard takes rank 1's message, which the receive after it needs, and leaves rank 2's.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, value;
    MPI_Status status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status); /* CITE */
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &status);              /* CITE */
    } else {
        usleep(rank == 2 ? 700000 : 0);
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
