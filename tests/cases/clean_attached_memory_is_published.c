/*
 * ranks: 2
 * command: check
 * expect: clean
 * cause: A rank learns of newly attached memory only by reading a window, and it is detached before the ranks meet.
 */
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
    static int memory[4];
    int rank, value = 1;
    MPI_Aint address = 0, *board;
    MPI_Win notices, window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_allocate(sizeof *board, sizeof *board, MPI_INFO_NULL, MPI_COMM_WORLD, &board, &notices);
    *board = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, notices);
    if (rank == 1) {
        MPI_Win_attach(window, memory, sizeof memory);
        MPI_Get_address(memory, &address);
        MPI_Accumulate(&address, 1, MPI_AINT, 0, 0, 1, MPI_AINT, MPI_REPLACE, notices);
        MPI_Win_flush(0, notices);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_detach(window, memory);
    } else {
        while (!address) {
            MPI_Fetch_and_op(NULL, &address, MPI_AINT, 0, 0, MPI_NO_OP, notices);
            MPI_Win_flush(0, notices);
        }
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Put(&value, 1, MPI_INT, 1, address, 1, MPI_INT, window);
        MPI_Win_unlock(1, window);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Win_unlock_all(notices);
    MPI_Win_free(&window);
    MPI_Win_free(&notices);
    MPI_Finalize();
    return 0;
}
