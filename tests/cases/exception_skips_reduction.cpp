/*
 * ranks: 3
 * command: run
 * expect: deadlock
 * culprit: 1
 * says: mesh::Solver::step
 * cause: An error handler throws through MPI on rank 1, whose catch block skips the reduction that the others wait in.
 */
#include <mpi.h>
#include <stdexcept>
#include <stdio.h>

static void throw_error(MPI_Comm *, int *, ...) { throw std::runtime_error("MPI failed"); }

namespace mesh {
struct Solver {
    int neighbour;
    double residual;

    void step() {
        MPI_Send(&residual, 1, MPI_DOUBLE, neighbour, 0, MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD); /* CITE */
    }
};
} // namespace mesh

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        mesh::Solver{rank == 1 ? size : MPI_PROC_NULL, 0.5}.step();
    } catch (const std::runtime_error &error) {
        puts(error.what());
    }
    MPI_Finalize();
    return 0;
}
