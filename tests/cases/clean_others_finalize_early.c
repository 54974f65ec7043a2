/*
 * ranks: 3
 * command: run
 * expect: clean
 * cause: Nothing is wrong: rank 0 is in MPI_Finalize while the other two pause and talk, and they work on after
 *   finalizing.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value;
    if (rank == 1) {
        sleep(2);
        MPI_Send(&rank, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
    } else if (rank == 2) {
        MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    if (rank != 0)
        sleep(1);
    return 0;
}
