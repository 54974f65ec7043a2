/*
 * ranks: 2
 * command: run
 * expect: clean
 * build: -fPIE -pie -ldl
 * cause: Nothing is wrong: the program asks whether its MPI has newer functions, and must hear the truth.
 */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

#if MPI_VERSION < 4
int MPI_Send_c();
#endif
#if MPI_VERSION < 5
int MPI_Abi_get_version();
#endif
#pragma weak MPI_Send_c
#pragma weak MPI_Abi_get_version
#pragma weak MPI_Ibarrier

static void ask(void) {
    assert((MPI_Send_c != NULL) == (MPI_VERSION >= 4));
    assert((MPI_Abi_get_version != NULL) == (MPI_VERSION >= 5));
    assert(MPI_Ibarrier != NULL);
    assert((dlsym(RTLD_DEFAULT, "MPI_Session_init") != NULL) == (MPI_VERSION >= 4));
    assert((dlsym(RTLD_DEFAULT, "PMPI_Abi_get_info") != NULL) == (MPI_VERSION >= 5));
    assert(dlsym(RTLD_DEFAULT, "MPI_Ibarrier") != NULL);
}

int main(int argc, char **argv) {
    ask();
    MPI_Init(&argc, &argv);
    ask();
    MPI_Finalize();
    return 0;
}
