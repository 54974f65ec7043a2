/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-type
 * says: uses MPI_INT for `totals.cells`, which is long
 * cause: Only half of a long takes part in the sum.
 */
#include <mpi.h>

struct totals {
    double mass;
    long cells;
};

int main(int argc, char **argv) {
    struct totals totals = {1.0, 7}; /* CITE */
    MPI_Init(&argc, &argv);
    MPI_Allreduce(MPI_IN_PLACE, &totals.mass, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* SPARE */
    MPI_Allreduce(MPI_IN_PLACE, &totals.cells, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);   /* CITE */
    MPI_Finalize();
    return 0;
}
