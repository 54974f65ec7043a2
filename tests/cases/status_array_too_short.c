/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-overflow
 * says: `statuses`
 * cause: There is room for one status, and two are written.
 */
#include <mpi.h>

/* The alignment leaves unused bytes behind each. */
static _Alignas(256) MPI_Request requests[2];
static _Alignas(256) MPI_Status statuses[1]; /* CITE */

int main(int argc, char **argv) {
    int rank, in;
    MPI_Status *volatile room = statuses;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, room); /* CITE */
    MPI_Finalize();
    return 0;
}
