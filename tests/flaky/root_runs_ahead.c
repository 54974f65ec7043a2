/* ranks: 2
 * cause: the root must leave its broadcast before the other rank enters it
 */
#include "flaky.h"

int main(void) {
    int rank = start(), size = 8, limit = 100;
    if (rank == 1) MPI_Recv(&limit, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(&limit, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return finish(size == 16);
}
