/* What the programs in this folder share. Each has one bug that Open MPI's usual timing hides. */
#include <mpi.h>
#include <stdio.h>

static inline int start(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int finish(int is_right) {
    if (!is_right) puts("wrong result");
    MPI_Finalize();
    return !is_right;
}

/* Ranks 1 and up send `count` copies of their rank to rank 0, each after the one before has.
 * That makes an order likely, and MPI promises none. */
static inline void send_in_turn(int rank, int count) {
    int size, values[8];
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < count; i++) values[i] = rank;
    if (rank > 1) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Request request;
    MPI_Isend(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    if (rank + 1 < size) MPI_Send(NULL, 0, MPI_INT, rank + 1, 9, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
