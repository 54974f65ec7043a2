/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: an error handler throws through a receive, and rank 0 then works for 2 seconds. It is no
 *   longer in that call.
 */
#include <assert.h>
#include <mpi.h>
#include <stdexcept>
#include <unistd.h>

static void throw_error(MPI_Comm *, int *, ...) { throw std::runtime_error("MPI failed"); }

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value = 0, caught = 0;
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (rank == 0) {
        try {
            MPI_Recv(&value, -1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } catch (const std::runtime_error &) {
            caught = 1;
        }
        sleep(2);
        MPI_Send(&caught, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        assert(value == 1);
    }
    MPI_Finalize();
    return 0;
}
