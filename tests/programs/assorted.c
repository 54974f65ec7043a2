/* One each of the calls that `repro` translates in a way of their own, and some that it cannot. For four ranks. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, out[16] = {0}, in[16], counts[4] = {1, 2, 3, 4}, starts[4] = {0, 1, 3, 6}, index;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm world = MPI_COMM_WORLD, half, bridge, merged, pair;
    MPI_Request requests[2];
    MPI_Allgatherv(out, rank + 1, MPI_INT, in, counts, starts, MPI_INT, world);
    MPI_Iscatterv(out, counts, starts, MPI_INT, in, rank + 1, MPI_INT, 2, world, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Comm_split(world, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, world, 1 - rank % 2, 5, &bridge);
    MPI_Sendrecv(out, 1, MPI_INT, rank / 2, 0, in, 1, MPI_INT, rank / 2, 0, bridge, MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(bridge, rank % 2 == 0, &merged);
    MPI_Scan(out, in, 3, MPI_INT, MPI_SUM, merged);
    if (rank >= 2) {
        MPI_Group all, last;
        MPI_Comm_group(world, &all);
        MPI_Group_incl(all, 2, (int[]){3, 2}, &last);
        MPI_Comm_create_group(world, last, 0, &pair);
        MPI_Barrier(pair);
    }

    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 9, world, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Recv_init(in, 4, MPI_INT, rank ^ 1, 1, world, &requests[0]);
    MPI_Send_init(out, 4, MPI_INT, rank ^ 1, 1, world, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    if (rank % 2) {
        MPI_Message message;
        MPI_Probe(MPI_ANY_SOURCE, 2, world, MPI_STATUS_IGNORE);
        MPI_Mprobe(rank - 1, 2, world, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, 16, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else {
        MPI_Ssend(out, 16, MPI_INT, rank + 1, 2, world);
    }

    MPI_Win window;
    MPI_Win_create(in, sizeof in, sizeof *in, MPI_INFO_NULL, world, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, rank ^ 1, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
