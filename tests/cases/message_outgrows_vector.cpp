/*
 * ranks: 2
 * command: check
 * expect: error
 * code: buffer-overflow
 * says: writes 16 bytes to its heap block, which has only 12
 * cause: The vector has 3 elements, and the message that arrives has 4.
 */
#include <array>
#include <mpi.h>
#include <vector>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        std::array<int, 4> ids{};
        MPI_Send(ids.data(), 4, MPI_INT, 1, 0, MPI_COMM_WORLD); // SPARE
    } else {
        std::vector<int> ids(3); // CITE
        MPI_Request request;
        MPI_Irecv(ids.data(), 8, MPI_INT, 0, 0, MPI_COMM_WORLD, &request); // CITE
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
