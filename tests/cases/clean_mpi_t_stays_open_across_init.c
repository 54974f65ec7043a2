/*
 * ranks: 2
 * command: check
 * expect: clean
 * cause: An inner MPI_T_finalize leaves MPI_T open, so the value, the index and the handle all last.
 * prints: kept
 */
#include <mpi.h>
#include <stdio.h>

#ifdef OPEN_MPI
#define NAME "coll_tuned_allreduce_algorithm"
#else
#define NAME "MPIR_CVAR_BCAST_SHORT_MSG_SIZE"
#endif

int main(int argc, char **argv) {
    int provided, index, count, value = 4;
    MPI_T_cvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_index(NAME, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_write(handle, &value);
    MPI_T_finalize();
    MPI_Init(&argc, &argv);
    MPI_T_cvar_read(handle, &value);
    puts(value == 4 ? "kept" : "lost");
    MPI_T_cvar_handle_free(&handle);
    MPI_T_finalize();
    MPI_Finalize();
    return 0;
}
