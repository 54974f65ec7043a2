/*
 * ranks: 2
 * command: run
 * expect: stall
 * verdict: slow
 * culprit: 0
 * says: I/O
 * cause: Rank 0 reads its input from a named pipe that nobody writes to.
 */
#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int steps = 0;
    if (rank == 0) {
        mkfifo("input", 0600);
        int input = open("input", O_RDWR);
        if (read(input, &steps, sizeof steps) < 0) /* CITE */
            steps = -1;
    }
    MPI_Bcast(&steps, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
