/*
 * ranks: 2
 * command: races
 * expect: error
 * cause: Buffers are used or freed before their send, receive, persistent receive, reduction or get is complete.
 * code: buffer-race buffer-race buffer-race buffer-race buffer-race buffer-race
 * says: `count` is written while MPI_Isend may still read it
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int length = 64;
static char text[64], copy[64];
static int shown[4];

int main(int argc, char **argv) {
    int rank, count = 1, in = 0, sum = 0, fetched = 0, seen = 0;
    MPI_Request request;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int peer = 1 - rank;

    MPI_Isend(&count, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &request); /* CITE */
    count = 2;                                                        /* CITE */
    MPI_Recv(&in, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    int *cells = calloc(100, sizeof *cells);
    MPI_Irecv(cells + 99, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &request); /* CITE */
    MPI_Send(&count, 1, MPI_INT, peer, 1, MPI_COMM_WORLD);
    for (int i = 0; i < 100; i++) seen += cells[i]; /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Recv_init(text, 8, MPI_CHAR, peer, 2, MPI_COMM_WORLD, &request); /* CITE */
    text[0] = 'a';                                                       /* SPARE */
    MPI_Start(&request);
    MPI_Send("message", 8, MPI_CHAR, peer, 2, MPI_COMM_WORLD);
    memcpy(copy, text, length); /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Iallreduce(&count, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request); /* CITE */
    sum = 0;                                                                     /* CITE */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Isend(cells, 100, MPI_INT, peer, 3, MPI_COMM_WORLD, &request); /* CITE */
    free(cells);                                                       /* CITE */
    cells = malloc(100 * sizeof *cells);
    cells[50] = 1; /* SPARE */
    MPI_Recv(calloc(100, sizeof *cells), 100, MPI_INT, peer, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Win_create(shown, sizeof shown, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
    MPI_Get(&fetched, 1, MPI_INT, peer, 0, 1, MPI_INT, window); /* CITE */
    printf("%d\n", fetched);                                    /* CITE */
    MPI_Win_unlock(peer, window);
    MPI_Win_free(&window);

    printf("%d %s\n", seen, copy);
    MPI_Finalize();
}
