/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-overflow
 * preload: ../tools/own_allocator.c
 * build: -no-pie -fno-pie
 * cause: The user preloads an allocator, and a block from it is one element short.
 */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void (*volatile release)(void *) = free;
    MPI_Init(&argc, &argv);
    int *counts = calloc(5, sizeof(int));             /* CITE */
    MPI_Bcast(counts, 6, MPI_INT, 0, MPI_COMM_WORLD); /* CITE */
    release(counts);
    MPI_Finalize();
    return 0;
}
