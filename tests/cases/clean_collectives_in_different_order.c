/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: nonblocking collectives on two communicators start in opposite orders, and each rank has
 *   its own call sites.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int sums[2];
    MPI_Comm comms[2];
    MPI_Request requests[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
    MPI_Comm_idup(MPI_COMM_WORLD, &comms[1], &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Iallreduce(&rank, &sums[rank], 1, MPI_INT, MPI_SUM, comms[rank], &requests[0]);
    if (rank == 1)
        sleep(2);
    MPI_Iallreduce(&rank, &sums[1 - rank], 1, MPI_INT, MPI_SUM, comms[1 - rank], &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    assert(sums[0] == 1 && sums[1] == 1);
    if (rank == 0)
        MPI_Reduce(MPI_IN_PLACE, sums, 2, MPI_INT, MPI_SUM, 0, comms[0]);
    else
        MPI_Reduce(sums, NULL, 2, MPI_INT, MPI_SUM, 0, comms[0]);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
    MPI_Finalize();
    return 0;
}
