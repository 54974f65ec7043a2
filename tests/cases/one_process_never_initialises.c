/*
 * ranks: 3
 * command: run
 * expect: stall
 * verdict: environment
 * says: MPI_Init
 * cause: The first process to start waits for a licence before MPI_Init, and holds the others in it.
 */
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (mkdir("first", 0700) == 0)
        sleep(600);
    MPI_Init(&argc, &argv); /* CITE */
    MPI_Finalize();
    return 0;
}
