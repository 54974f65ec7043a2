/* ranks: 3
 * cause: a wildcard may take the message that the next receive needs
 */
#include "flaky.h"

int main(void) {
    int rank = start(), value;
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        send_in_turn(rank, 1);
    }
    return finish(1);
}
