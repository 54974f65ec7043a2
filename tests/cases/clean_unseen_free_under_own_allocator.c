/*
 * ranks: 2
 * command: check
 * expect: clean
 * preload: ../tools/own_allocator.c
 * cause: A block grows in place through a function that was looked up, and the allocator's headers are unknown.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    void *(*hidden_realloc)(void *, size_t) = dlsym(RTLD_DEFAULT, "realloc");
    char *grown = hidden_realloc(calloc(1, 4), 16);
    MPI_Bcast(grown, 16, MPI_BYTE, 0, MPI_COMM_WORLD);
    free(grown);
    MPI_Finalize();
    return 0;
}
