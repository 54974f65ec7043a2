/*
 * ranks: 2
 * command: races
 * expect: error
 * cause: The target loads or stores what the origin reaches: between fences, between post and wait, and under a lock.
 * code: rma-conflict rma-conflict rma-conflict rma-conflict
 * says: a store on rank 1
 */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int rank, *cells, value = 1;
    MPI_Win window;
    MPI_Group world, peer;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &rank, &peer);
    MPI_Win_allocate(8 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
    for (int i = 0; i < 8; i++) cells[i] = 0; /* SPARE */

    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* CITE */
    if (rank == 1) printf("%d\n", cells[0]);                              /* CITE */
    if (rank == 1) cells[1] = 1;                                          /* SPARE */
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    if (rank == 0) {
        MPI_Win_start(peer, 0, window);
        MPI_Get(&value, 1, MPI_INT, 1, 2, 1, MPI_INT, window); /* CITE */
        MPI_Win_complete(window);
    } else {
        MPI_Win_post(peer, 0, window);
        cells[2] = 2; /* CITE */
        MPI_Win_wait(window);
    }

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Put(&value, 1, MPI_INT, 1, 3, 1, MPI_INT, window); /* CITE */
        MPI_Win_unlock(1, window);
    } else {
        cells[3] = 3; /* CITE */
    }
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_lock_all(0, window);
    if (rank == 0) MPI_Put(&value, 1, MPI_INT, 1, 4, 1, MPI_INT, window); /* CITE */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
    if (rank == 1) printf("%d\n", cells[4]); /* CITE */
    MPI_Win_unlock_all(window);

    MPI_Win_free(&window);
    MPI_Group_free(&peer);
    MPI_Group_free(&world);
    MPI_Finalize();
}
