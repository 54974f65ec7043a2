/*
 * ranks: 2
 * command: check
 * expect: warning
 * only: openmpi
 * cause: The index was looked up before MPI_T was finalized, and the variables are numbered anew.
 * code: mpi-t-gap
 * says: is given the index
 */
#include <mpi.h>
#include <stddef.h>

#define NAME "coll_tuned_allreduce_algorithm"

int main(int argc, char **argv) {
    int provided, index, count;
    MPI_T_cvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_index(NAME, &index); /* CITE */
    MPI_T_finalize();                   /* CITE */
    MPI_Init(&argc, &argv);             /* SPARE */
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    int code = MPI_T_cvar_handle_alloc(index, NULL, &handle, &count); /* CITE */
    if (code == MPI_SUCCESS) MPI_T_cvar_handle_free(&handle);
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
