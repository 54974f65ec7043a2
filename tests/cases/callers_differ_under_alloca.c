/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * cause: One receive is reached from two callers at many stack depths, so stale return addresses abound. The second
 *   caller hangs.
 */
#include <alloca.h>
#include <mpi.h>

__attribute__((noinline)) static int receive_block(int bytes, int source) {
    char *block = alloca(bytes);
    MPI_Recv(block, 1, MPI_CHAR, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    return block[0];
}

__attribute__((noinline)) static int read_mesh(int padding) {
    volatile char *scratch = alloca(padding);
    scratch[0] = 1;
    return receive_block(1024 - padding, 0) + scratch[0]; /* SPARE */
}

__attribute__((noinline)) static int read_fields(int padding) {
    volatile char *scratch = alloca(padding);
    scratch[0] = 2;
    return receive_block(1024 - padding, 0) - scratch[0]; /* CITE */
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int padding = 16; padding <= 256; padding += 16) {
        if (rank == 0)
            MPI_Send("m", 1, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        else
            read_mesh(padding);
    }
    if (rank == 1)
        read_fields(512);
    MPI_Finalize();
    return 0;
}
