/*
 * ranks: 2
 * command: run
 * expect: hang
 * cause: The origin enters a barrier before MPI_Win_complete, while the target waits for the epoch to end.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int *slot, peer = 1 - rank;
    MPI_Win window;
    MPI_Group everyone, other;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &slot, &window);
    MPI_Comm_group(MPI_COMM_WORLD, &everyone);
    MPI_Group_incl(everyone, 1, &peer, &other);
    if (rank == 0) {
        MPI_Win_post(other, 0, window);
        MPI_Win_wait(window); /* CITE */
        MPI_Barrier(MPI_COMM_WORLD);
    } else {
        MPI_Win_start(other, 0, window);
        MPI_Put(&rank, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
        MPI_Barrier(MPI_COMM_WORLD); /* CITE */
        MPI_Win_complete(window);
    }
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
