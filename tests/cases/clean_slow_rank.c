/*
 * ranks: 3
 * command: run
 * expect: clean
 * cause: Nothing is wrong: rank 0 computes for 3 seconds while the others wait in a barrier.
 */
#include <mpi.h>
#include <time.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        volatile double x = 0;
        for (time_t start = time(NULL); time(NULL) - start <= 2;)
            x += 1;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
