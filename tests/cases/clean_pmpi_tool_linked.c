/*
 * ranks: 2
 * command: run
 * expect: clean
 * link: ../tools/count_calls.c
 * prints: tool saw 5 sends and 5 receives
 * cause: Nothing is wrong, and a profiler linked ahead of MPI must still see every call.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0, value = 0; step < 10; step++) {
        if (step % 2 == rank)
            MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    return 0;
}
