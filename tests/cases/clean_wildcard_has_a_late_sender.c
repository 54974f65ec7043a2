/*
 * ranks: 3
 * command: run
 * expect: clean
 * cause: Nothing is wrong: ranks 0 and 1 seem to wait for each other, but rank 0's wildcard is met by rank 2 after 2
 *   seconds.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value = rank;
    MPI_Status status;
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        assert(status.MPI_SOURCE == 2 && status.MPI_TAG == 42);
        MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        sleep(2);
        MPI_Send(&value, 1, MPI_INT, 0, 42, MPI_COMM_WORLD);
    }
    assert(value == 2);
    MPI_Finalize();
    return 0;
}
