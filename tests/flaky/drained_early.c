/* ranks: 2
 * cause: a failed MPI_Iprobe after a barrier is taken to mean that no message is under way
 */
#include "flaky.h"

int main(void) {
    int rank = start(), particle = 7, has_more = rank == 0, received = rank;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1) MPI_Isend(&particle, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    while (has_more) {
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &has_more, MPI_STATUS_IGNORE);
        if (has_more) MPI_Recv(&particle, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        received += has_more;
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (received != 1) MPI_Abort(MPI_COMM_WORLD, 1);
    return finish(1);
}
