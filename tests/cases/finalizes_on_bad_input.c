/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * culprit: 0
 * cause: Rank 0 finds no input file and finalizes, while the others wait for it to broadcast the contents.
 */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int steps = 0;
    if (rank == 0 && access("missing.in", R_OK) != 0) {
        MPI_Finalize(); /* CITE */
        return 1;
    }
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD); /* CITE */
    MPI_Finalize();
    return 0;
}
