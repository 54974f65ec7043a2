/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: calls that fail under MPI_ERRORS_RETURN return their own error class, and a truncated
 *   message counts as received.
 */
#include <assert.h>
#include <mpi.h>

static int class_of(int code) {
    int error_class;
    MPI_Error_class(code, &error_class);
    return error_class;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int out[2] = {1, 2}, in[2], peer = 1 - rank;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int bad_rank = class_of(MPI_Send(out, 1, MPI_INT, size, 0, MPI_COMM_WORLD));
    int bad_type = class_of(MPI_Send(out, 1, MPI_DATATYPE_NULL, peer, 0, MPI_COMM_WORLD));
    MPI_Request request;
    MPI_Isend(out, 2, MPI_INT, peer, 0, MPI_COMM_WORLD, &request);
    int truncated = class_of(MPI_Recv(in, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    assert(bad_rank == MPI_ERR_RANK && bad_type == MPI_ERR_TYPE && truncated == MPI_ERR_TRUNCATE);
    MPI_Finalize();
    return 0;
}
