/*
 * ranks: 2
 * command: check
 * expect: warning
 * code: rma-conflict
 * says: their operations differ
 * cause: A sum and a product meet in one epoch, so the result depends on their order.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, *totals, value = 2;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(2 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &totals, &window);
    totals[0] = totals[1] = 1;
    MPI_Win_fence(0, window);
    MPI_Accumulate(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);                   /* SPARE */
    MPI_Accumulate(&value, 1, MPI_INT, 0, 1, 1, MPI_INT, rank ? MPI_SUM : MPI_PROD, window); /* CITE */
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
