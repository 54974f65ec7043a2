/*
 * ranks: 2
 * command: check
 * expect: warning
 * only: openmpi
 * cause: MPI_T is finalized between the write and MPI_Init, which loses the value.
 * code: mpi-t-gap
 * says: MPI_Init may start without
 */
#include <mpi.h>
#include <stddef.h>

#define NAME "coll_tuned_allreduce_algorithm"

int main(int argc, char **argv) {
    int provided, index, count, value = 4;
    MPI_T_cvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_index(NAME, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_write(handle, &value); /* CITE */
    MPI_T_cvar_handle_free(&handle);
    MPI_T_finalize();       /* CITE */
    MPI_Init(&argc, &argv); /* CITE */
    MPI_Finalize();
    return 0;
}
