/*
 * ranks: 3
 * command: run
 * expect: stall
 * stall: 1s
 * verdict: library
 * link: ../faults/lose_message.c
 * cause: The lost message would end the wait by itself, so the receive that is not matched yet closes no cycle.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, in[2], index;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 20; step++) {
        if (rank == 2) {
            MPI_Isend(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, requests); /* CITE */
            MPI_Wait(requests, MPI_STATUS_IGNORE);
        } else if (rank == 0) {
            MPI_Irecv(in, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, requests); /* CITE */
            MPI_Irecv(in + 1, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, requests + 1);
            MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
            MPI_Send(&step, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
            MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
    }
    MPI_Finalize();
    return 0;
}
