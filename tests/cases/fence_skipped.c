/*
 * ranks: 3
 * command: run
 * expect: hang
 * culprit: 1
 * cause: A rank with nothing to put skips the fence that closes the epoch.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int *slots;
    MPI_Win window;
    MPI_Win_allocate(3 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &slots, &window);
    MPI_Win_fence(0, window);
    if (rank != 1) {
        MPI_Put(&rank, 1, MPI_INT, 0, rank, 1, MPI_INT, window);
        MPI_Win_fence(0, window); /* CITE */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
