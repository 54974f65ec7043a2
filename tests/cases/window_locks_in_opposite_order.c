/*
 * ranks: 2
 * command: run
 * expect: stall
 * says: lock
 * cause: Each rank locks its own account and then the other's.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int *balance, amount = 1;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &balance, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window); /* CITE */
    *balance = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window);
    MPI_Accumulate(&amount, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_unlock(1 - rank, window);
    MPI_Win_unlock(rank, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
