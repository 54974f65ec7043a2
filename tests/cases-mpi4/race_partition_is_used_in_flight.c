/*
 * ranks: 2
 * command: races
 * expect: error
 * cause: One partition is written after it is ready, and one is read before it has arrived. The others are used rightly.
 * code: buffer-race buffer-race
 * only: mpich
 */
#include <mpi.h>
#include <stdio.h>

static int parts[2][8];

int main(int argc, char **argv) {
    int rank, sum = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Psend_init(parts, 2, 8, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request); /* CITE */
    if (rank == 1) MPI_Precv_init(parts, 2, 8, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request); /* CITE */
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        if (rank == 0) {
            parts[0][7] = round; /* SPARE */
            MPI_Pready(0, request);
            parts[1][0] = round; /* SPARE */
            MPI_Pready_range(1, 1, request);
            parts[1][7] = round; /* CITE */
        } else {
            for (int has_arrived = 0; !has_arrived;) MPI_Parrived(request, 0, &has_arrived);
            sum += parts[0][7]; /* SPARE */
            sum += parts[1][0]; /* CITE */
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        sum += parts[1][1]++; /* SPARE */
    }
    printf("%d\n", sum);
    MPI_Request_free(&request);
    MPI_Finalize();
}
