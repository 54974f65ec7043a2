/*
 * ranks: 2
 * command: check
 * expect: error
 * code: window-bounds window-bounds
 * says: has not attached to the window
 * cause: One put lies behind the attached memory, and one in memory that has been detached.
 */
#include <mpi.h>

int main(int argc, char **argv) {
    static int memory[16];
    int rank, value = 1;
    MPI_Aint address;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_attach(window, memory, 4 * sizeof(int));
    MPI_Win_attach(window, memory + 8, 4 * sizeof(int));
    MPI_Get_address(memory, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Put(&value, 1, MPI_INT, 1, address + 3 * sizeof(int), 1, MPI_INT, window); /* SPARE */
        MPI_Put(&value, 1, MPI_INT, 1, address + 4 * sizeof(int), 1, MPI_INT, window); /* CITE */
        MPI_Put(&value, 1, MPI_INT, 1, address + 8 * sizeof(int), 1, MPI_INT, window); /* SPARE */
    }
    MPI_Win_fence(0, window);
    MPI_Win_detach(window, memory + 8);
    MPI_Win_fence(0, window);
    if (rank == 0)
        MPI_Put(&value, 1, MPI_INT, 1, address + 8 * sizeof(int), 1, MPI_INT, window); /* CITE */
    MPI_Win_fence(0, window);
    MPI_Win_detach(window, memory);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
