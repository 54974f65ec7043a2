/*
 * ranks: 2
 * command: run
 * expect: clean
 * preload: ../tools/count_calls.c
 * prints: tool saw 0 sends and 3 receives
 * cause: Nothing is wrong, and the user's own preloaded profiler must still see every call.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 3; step++) {
        if (rank == 1)
            MPI_Send(&step, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&step, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
