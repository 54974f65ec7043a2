/* ranks: 3
 * cause: two nonblocking wildcards are taken to match in the order of the ranks
 */
#include "flaky.h"

int main(void) {
    int rank = start(), results[2] = {1, 2};
    if (rank == 0) {
        MPI_Request requests[2];
        for (int i = 0; i < 2; i++) MPI_Irecv(&results[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else {
        send_in_turn(rank, 1);
    }
    return finish(results[0] == 1);
}
