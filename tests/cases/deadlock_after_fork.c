/*
 * ranks: 2
 * command: run
 * expect: deadlock
 * cause: Both ranks receive first, after a child of each has exited. The child's exit is not the rank's.
 */
#include <mpi.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int value;
    pid_t child = fork();
    if (child == 0)
        exit(0); /* SPARE */
    waitpid(child, NULL, 0);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* CITE */
    MPI_Finalize();
    return 0;
}
