/* ranks: 2
 * cause: both ranks send before they receive
 */
#include "flaky.h"

int main(void) {
    int rank = start(), other;
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Recv(&other, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish(other == 1 - rank);
}
