/* ranks: 3
 * cause: results are stored in the order in which they arrive
 */
#include "flaky.h"

int main(void) {
    int rank = start(), results[2] = {1, 2};
    if (rank > 0) send_in_turn(rank, 1);
    for (int i = 0; i < 2 && rank == 0; i++)
        MPI_Recv(&results[i], 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish(results[0] == 1);
}
