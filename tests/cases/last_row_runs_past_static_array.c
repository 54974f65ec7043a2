/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-overflow
 * says: `field`, which has only 32 left
 * cause: Only the last of many rows is sent from beyond the array's end.
 */
#include <mpi.h>

static double field[100][4]; /* CITE */

int main(int argc, char **argv) {
    double sums[5];
    MPI_Init(&argc, &argv);
    for (int row = 0; row < 100; row++)
        MPI_Allreduce(field[row], sums, 5, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* CITE */
    MPI_Finalize();
    return 0;
}
