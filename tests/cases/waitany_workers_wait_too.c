/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * cause: The manager waits for any worker to ask for work, while every worker waits to be given some.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int asked[2], task, first;
    if (rank == 0) {
        MPI_Request requests[2];
        for (int worker = 1; worker <= 2; worker++)
            MPI_Irecv(&asked[worker - 1], 1, MPI_INT, worker, 0, MPI_COMM_WORLD, &requests[worker - 1]); /* CITE */
        MPI_Waitany(2, requests, &first, MPI_STATUS_IGNORE);
        MPI_Send(&first, 1, MPI_INT, first + 1, 1, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&task, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    }
    MPI_Finalize();
    return 0;
}
