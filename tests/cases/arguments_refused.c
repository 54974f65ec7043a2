/*
 * ranks: 2
 * command: check
 * expect: warning
 * cause: Wrong arguments of each kind, for which the program asks to get errors back.
 * code: invalid-count invalid-operation invalid-handle invalid-handle
 * code: invalid-argument invalid-argument invalid-argument invalid-argument
 * says: MPI returned an error
 */
#include <mpi.h>

int main(int argc, char **argv) {
    int value = 0, dims[2] = {2, 2}, periods[2] = {0, 0};
    double real = 0, sum;
    MPI_Comm grid, world = MPI_COMM_WORLD;
    MPI_Datatype pair;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Send(&value, -1, MPI_INT, 0, 0, world);                 /* CITE */
    MPI_Send(&value, 1, MPI_INT, 2, 0, world);                  /* CITE */
    MPI_Send(&value, 1, MPI_INT, 0, -7, world);                 /* CITE */
    MPI_Bcast(&value, 1, MPI_INT, 2, world);                    /* CITE */
    MPI_Cart_create(world, 2, dims, periods, 0, &grid);         /* CITE */
    MPI_Allreduce(&real, &sum, 1, MPI_DOUBLE, MPI_BAND, world); /* CITE */
    MPI_Send(dims, 1, pair, 0, 0, world);                       /* CITE */
    MPI_Barrier(MPI_COMM_NULL);                                 /* CITE */
    MPI_Type_free(&pair);
    MPI_Finalize();
    return 0;
}
