/* ranks: 3
 * cause: the loop's counter is used in place of the index that MPI_Waitany returns
 */
#include "flaky.h"

int main(void) {
    int rank = start(), results[2], index, is_right = 1;
    if (rank == 0) {
        MPI_Request requests[2];
        for (int i = 0; i < 2; i++) MPI_Irecv(&results[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, &requests[i]);
        for (int i = 0; i < 2; i++) {
            MPI_Status status;
            MPI_Waitany(2, requests, &index, &status);
            is_right &= status.MPI_SOURCE == i + 1;
        }
    } else {
        send_in_turn(rank, 1);
    }
    return finish(is_right);
}
