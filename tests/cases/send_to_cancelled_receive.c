/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * cause: Rank 1 gives up on a receive and cancels it; rank 0 then sends to it synchronously. The library is not at
 *   fault.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int update = 0;
    if (rank == 1) {
        MPI_Request request;
        MPI_Irecv(&update, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Ssend(&update, 1, MPI_INT, 1, 0, MPI_COMM_WORLD); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
