/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * cause: Rank 1 does not restart its persistent send in one step, so rank 0's last receive is left over.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double edge = 1;
    MPI_Request request;
    if (rank == 0)
        MPI_Recv_init(&edge, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Send_init(&edge, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    for (int step = 0; step < 10; step++) {
        if (rank == 0 || step != 4)
            MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* CITE */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Request_free(&request);
    MPI_Finalize();
    return 0;
}
