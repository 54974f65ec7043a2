/*
 * ranks: 2
 * command: check
 * expect: clean
 * only: openmpi
 * cause: The value is put back before the gap, and the index and the handle are got anew after it.
 */
#include <mpi.h>
#include <stddef.h>

#define NAME "coll_tuned_allreduce_algorithm"

int main(int argc, char **argv) {
    int provided, index, count, usual, value = 4;
    MPI_T_cvar_handle handle;
    for (int round = 0; round < 2; round++) {
        if (round == 1) MPI_Init(&argc, &argv);
        MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
        MPI_T_cvar_get_index(NAME, &index);
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
        MPI_T_cvar_read(handle, &usual);
        MPI_T_cvar_write(handle, &value);
        MPI_T_cvar_write(handle, &usual);
        MPI_T_cvar_handle_free(&handle);
        MPI_T_finalize();
    }
    MPI_Finalize();
    return 0;
}
