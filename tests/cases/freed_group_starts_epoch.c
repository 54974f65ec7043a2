/*
 * ranks: 1
 * command: check
 * expect: error
 * cause: A copy of a freed group is used, in a call about whose handles the recorder would ask MPI.
 * says: error[invalid-handle]
 * only: mpich
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int cell, zero = 0;
    MPI_Group all, own, copy;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, 1, &zero, &own);
    copy = own;
    MPI_Group_free(&own);          /* CITE */
    MPI_Win_post(copy, 0, window); /* CITE */
    return 1;
}
