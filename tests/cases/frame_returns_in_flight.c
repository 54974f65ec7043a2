/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-freed
 * says: the variable `packed` of start_send
 * cause: A function returns while its local array is being sent.
 */
#include <mpi.h>

__attribute__((noinline)) static void start_send(int peer, MPI_Request *request) {
    int packed[4] = {1, 2, 3, 4};                                    /* CITE */
    MPI_Isend(packed, 4, MPI_INT, peer, 0, MPI_COMM_WORLD, request); /* CITE */
}

int main(int argc, char **argv) {
    int rank, in[4];
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    start_send(1 - rank, &request);
    MPI_Recv(in, 4, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
