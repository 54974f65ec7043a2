/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * cause: Rank 1 skips one error estimate, 50,000 collectives before the hang and after legally differing broadcasts.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double time_step = 0.1, error = 1, mass = 1;
    if (rank == 0) {
        time_step /= 2;
        MPI_Bcast(&time_step, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* SPARE */
    } else {
        MPI_Bcast(&time_step, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); /* SPARE */
    }
    for (int step = 0; step < 60000; step++) {
        if (step == 10000 && rank == 0)
            MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); /* CITE */
        MPI_Allreduce(MPI_IN_PLACE, &mass, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
