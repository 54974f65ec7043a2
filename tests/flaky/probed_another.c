/* ranks: 4
 * cause: the receive names no source, so it may take another message than the one that was probed
 */
#include "flaky.h"

int main(void) {
    int rank = start(), values[8], count;
    if (rank > 0) send_in_turn(rank, rank);
    for (int i = 0; i < 3 && rank == 0; i++) {
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Recv(values, count, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        if (values[0] != count) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return finish(1);
}
