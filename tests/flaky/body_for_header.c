/* ranks: 3
 * cause: a wildcard that is meant for a short message may take a long one
 */
#include "flaky.h"

int main(void) {
    int rank = start(), header, body[2];
    if (rank == 0) {
        MPI_Status status;
        MPI_Recv(&header, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Recv(body, 2, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    } else {
        send_in_turn(rank, rank);
    }
    return finish(1);
}
