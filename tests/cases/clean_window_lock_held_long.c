/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: rank 1 waits for a window lock that rank 0 releases after 2 seconds of work.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int *counter, seen;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        sleep(2);
        *counter = 42;
        MPI_Win_unlock(0, window);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Get(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
        assert(seen == 42);
    }
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
