/*
 * ranks: 4
 * command: run
 * expect: deadlock
 * says: order.c:18
 * says: order.c:19
 * cause: On a 2 by 2 grid, the diagonal reduces over rows first and the others over columns first. The communicators
 *   have no names.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int sum = rank, row = rank / 2, column = rank % 2;
    MPI_Comm rows, columns;
    MPI_Comm_split(MPI_COMM_WORLD, row, column, &rows);
    MPI_Comm_split(MPI_COMM_WORLD, column, row, &columns);
    if (row == column)
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, rows); /* CITE */
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, columns); /* CITE */
    if (row != column)
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, rows);
    MPI_Finalize();
    return 0;
}
