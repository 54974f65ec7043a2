/*
 * ranks: 1
 * command: check
 * expect: warning
 * cause: The program's error handler turns a wrong count into an exception, which the program catches.
 * code: invalid-count
 * only: openmpi
 */
#include <mpi.h>

static void throw_code(MPI_Comm *, int *code, ...) { throw *code; }

int main(int argc, char **argv) {
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(throw_code, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&argc, -1, MPI_INT, 0, 0, MPI_COMM_WORLD); /* CITE */
    } catch (int) {
    }
    return MPI_Finalize();
}
