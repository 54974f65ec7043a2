/*
 * ranks: 3
 * command: run
 * expect: error
 * verdict: application
 * culprit: 1
 * says: MPI_Finalize
 * cause: Rank 1 exits with status 0 and without MPI_Finalize while the others wait for it.
 */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int ready;
    if (rank == 1) {
        MPI_Recv(&ready, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&ready, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        exit(0);
    }
    MPI_Sendrecv(&rank, 1, MPI_INT, 1, 0, &ready, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Finalize();
    return 0;
}
