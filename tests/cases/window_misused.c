/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: A put has two different signatures, and one comes after the last fence.
 * code: access-mismatch epoch-misuse
 * only: mpich
 */
#include <mpi.h>

int main(int argc, char **argv) {
    _Alignas(16) int cells[2] = {0};
    int rank, values[2] = {0};
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_create(cells, sizeof cells, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(values, 2, MPI_INT, 1 - rank, 0, 2, MPI_FLOAT, window); /* CITE */
    MPI_Win_fence(0, window);
    MPI_Put(values, 2, MPI_INT, 1 - rank, 0, 2, MPI_INT, window); /* CITE */
    MPI_Win_free(&window);                                        /* CITE */
    MPI_Finalize();
    return 0;
}
