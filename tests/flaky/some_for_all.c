/* ranks: 2
 * cause: MPI_Waitsome is taken to return every request whose message has come
 */
#include "flaky.h"

int main(void) {
    int rank = start(), values[3] = {0}, done = 2, indices[2];
    if (rank == 0) {
        MPI_Request requests[2];
        for (int i = 0; i < 2; i++) MPI_Irecv(&values[i], 1, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
        MPI_Recv(&values[2], 1, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else {
        for (int i = 0; i < 3; i++) MPI_Send(&values[i], 1, MPI_INT, 0, i, MPI_COMM_WORLD);
    }
    return finish(done == 2);
}
