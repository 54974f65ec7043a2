/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: 20,000 communicators reuse the same handles, with the ranks' order reversed in every other
 *   one.
 */
#include <assert.h>
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 20000; step++) {
        int local, theirs;
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, 0, step % 2 ? -rank : rank, &comm);
        MPI_Comm_rank(comm, &local);
        MPI_Sendrecv(&rank, 1, MPI_INT, 1 - local, 0, &theirs, 1, MPI_INT, 1 - local, 0, comm, MPI_STATUS_IGNORE);
        assert(theirs == 1 - rank);
        MPI_Comm_free(&comm);
    }
    MPI_Finalize();
    return 0;
}
