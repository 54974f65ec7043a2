/* ranks: 2
 * cause: a window is read after some work, and nothing waits for the rank that fills it
 */
#include <unistd.h>

#include "flaky.h"

int main(void) {
    int rank = start(), value = 1, *cell;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
    *cell = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) usleep(60000);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    if (rank == 0) value = *cell;
    if (rank == 1) MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    return finish(value == 1);
}
