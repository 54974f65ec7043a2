/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-overflow
 * says: writes 16 bytes to its heap block, which has only 8
 * cause: The block, allocated before MPI starts, has room for one rank's part instead of all.
 */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int mine[2] = {1, 2};
    int *all = malloc(sizeof mine); /* CITE */
    MPI_Init(&argc, &argv);
    MPI_Allgather(mine, 2, MPI_INT, all, 2, MPI_INT, MPI_COMM_WORLD); /* CITE */
    free(all);
    MPI_Finalize();
    return 0;
}
