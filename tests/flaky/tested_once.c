/* ranks: 2
 * cause: one MPI_Test is taken to succeed because a later message has come
 */
#include "flaky.h"

int main(void) {
    int rank = start(), halo = 0, step = 0, has_halo = 1;
    if (rank == 0) {
        MPI_Request request;
        MPI_Irecv(&halo, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Recv(&step, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Test(&request, &has_halo, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(&halo, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Send(&step, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
    }
    return finish(has_halo);
}
