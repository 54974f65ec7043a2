/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: 12,000 requests with distinct tags stay pending while the receiver pauses.
 */
#include <assert.h>
#include <mpi.h>
#include <unistd.h>

enum { BLOCKS = 12000 };
static int blocks[BLOCKS];
static MPI_Request requests[BLOCKS];

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        sleep(2);
    for (int block = 0; block < BLOCKS; block++) {
        if (rank == 0) {
            blocks[block] = block;
            MPI_Issend(&blocks[block], 1, MPI_INT, 1, block, MPI_COMM_WORLD, &requests[block]);
        } else {
            MPI_Irecv(&blocks[block], 1, MPI_INT, 0, block, MPI_COMM_WORLD, &requests[block]);
        }
    }
    MPI_Waitall(BLOCKS, requests, MPI_STATUSES_IGNORE);
    assert(blocks[BLOCKS - 1] == BLOCKS - 1);
    MPI_Finalize();
    return 0;
}
