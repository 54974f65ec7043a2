/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-freed
 * cause: Appending moves the vector's elements while they are being sent.
 */
#include <mpi.h>
#include <vector>

int main(int argc, char **argv) {
    int rank, in[4];
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::vector<int> out(4);
    MPI_Isend(out.data(), 4, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request); // CITE
    MPI_Recv(in, 4, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    out.push_back(in[0]); // CITE
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
}
