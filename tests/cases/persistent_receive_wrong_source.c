/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * culprit: 2
 * cause: Rank 2 expects the ring's message from its other neighbour.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, in;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Recv_init(&in, 1, MPI_INT, rank == 2 ? 0 : (rank + 2) % 3, 0, MPI_COMM_WORLD, &request); /* CITE */
    MPI_Start(&request); /* CITE */
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % 3, 0, MPI_COMM_WORLD); /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE); /* CITE */
    MPI_Request_free(&request);
    MPI_Finalize();
    return 0;
}
