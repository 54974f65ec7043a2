/*
 * ranks: 2
 * command: check
 * expect: warning
 * code: buffer-overflow
 * says: is lent 80 bytes of its heap block, which has only 40
 * cause: The window's size is that of doubles, and its memory that of floats.
 */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Win window;
    MPI_Init(&argc, &argv);
    void *memory = calloc(10, sizeof(float));                                               /* CITE */
    MPI_Win_create(memory, 10 * sizeof(double), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window); /* CITE */
    MPI_Win_free(&window);
    free(memory);
    MPI_Finalize();
    return 0;
}
