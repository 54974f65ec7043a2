/*
 * ranks: 2
 * command: run
 * expect: clean
 * prints: postprocessed
 * cause: Nothing is wrong: ranks run children that exit or crash, find no child but their own, and become another
 *   program after MPI_Finalize.
 */
#include <assert.h>
#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int status = system("exit 3");
    assert(WEXITSTATUS(status) == 3);
    if (fork() == 0)
        exit(4);
    wait(&status);
    assert(WEXITSTATUS(status) == 4);
    if (fork() == 0)
        raise(SIGKILL);
    wait(&status);
    assert(WTERMSIG(status) == SIGKILL);
    pid_t stranger = waitpid(-1, NULL, WNOHANG);
    assert(stranger == -1 && errno == ECHILD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    execlp("echo", "echo", "postprocessed", (char *)NULL);
    return 1;
}
