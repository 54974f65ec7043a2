/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: One request is overwritten, one is never started, and objects are made in a loop and never freed.
 * code: unfinished-request request-misuse leak leak
 * says: made 5 communicators
 * says: stores another request
 * only: openmpi
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, in, out = 0;
    MPI_Request request;
    MPI_Comm copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);  /* CITE */
    MPI_Isend(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request); /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);                              /* SPARE */

    MPI_Send_init(&out, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &request); /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);                                  /* CITE */
    for (int step = 0; step < 5; step++) MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* CITE */
    MPI_Finalize();
    return 0;
}
