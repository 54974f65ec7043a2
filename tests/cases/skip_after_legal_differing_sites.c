/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * culprit: 2
 * cause: The root broadcasts from a branch of its own, which is legal. The fault comes later, when rank 2 skips a
 *   reduction.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double time_step = 0.1, energy = 1, mass = 1;
    for (int step = 0; step < 10; step++) {
        if (rank == 0) {
            time_step /= 2;
            MPI_Bcast(&time_step, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* SPARE */
        } else {
            MPI_Bcast(&time_step, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* SPARE */
        }
    }
    for (int step = 0; step < 10; step++) {
        if (rank != 2 || step != 3)
            MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); /* CITE */
        MPI_Allreduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
