/*
 * ranks: 1
 * command: check
 * expect: error
 * cause: A window is given a size but no memory.
 * code: window-memory
 * only: mpich
 */
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Win_create(NULL, 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window); /* CITE */
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
