/*
 * ranks: 2
 * command: check
 * expect: error
 * only: openmpi
 * cause: The handle ended with MPI_T.
 * code: mpi-t-gap
 * says: is given a handle from before MPI_T_finalize
 */
#include <mpi.h>
#include <stddef.h>

#define NAME "coll_tuned_allreduce_algorithm"

int main(int argc, char **argv) {
    int provided, index, count, value[1024];
    MPI_T_cvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_index(NAME, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count); /* CITE */
    MPI_T_finalize();                                      /* CITE */
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_read(handle, value); /* CITE */
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
