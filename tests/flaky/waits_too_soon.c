/* ranks: 2
 * cause: a send is waited for before the barrier that its receiver must pass first
 */
#include "flaky.h"

int main(void) {
    int rank = start(), value = 1;
    if (rank == 1) {
        MPI_Request request;
        MPI_Isend(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish(value == 1);
}
