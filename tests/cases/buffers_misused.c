/*
 * ranks: 2
 * command: check
 * expect: error
 * cause: A row crosses a column in flight, a send buffer changes, and a buffered send has too small a buffer.
 * code: buffer-overlap buffer-modified bsend-buffer
 * only: openmpi
 */
#include <mpi.h>
#include <stdlib.h>

enum { N = 400 };

int main(int argc, char **argv) {
    int rank, size;
    char room[MPI_BSEND_OVERHEAD];
    double (*grid)[N] = calloc(N, sizeof *grid), line[N] = {0};
    void *detached;
    MPI_Datatype column;
    MPI_Request request;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    int peer = 1 - rank;
    MPI_Type_vector(N, 1, N, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    MPI_Irecv(&grid[0][0], 1, column, peer, 0, world, &request); /* CITE */
    MPI_Send(grid[7], N, MPI_DOUBLE, peer, 0, world);            /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Isend(&grid[0][3], 1, column, peer, 1, world, &request); /* CITE */
    grid[N / 2][3] = 1;
    MPI_Recv(line, N, MPI_DOUBLE, peer, 1, world, MPI_STATUS_IGNORE); /* SPARE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Buffer_attach(room, sizeof room);              /* CITE */
    MPI_Bsend(line, 1, MPI_DOUBLE, peer, 2, world);    /* CITE */
    MPI_Recv(line, 1, MPI_DOUBLE, peer, 2, world, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &size);
    MPI_Type_free(&column);
    MPI_Finalize();
    return 0;
}
