/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong, and taking rank 0's stack must not interrupt its long sleep or the short ones that follow.
 */
#include <assert.h>
#include <mpi.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        int interrupted = nanosleep(&(struct timespec){.tv_sec = 2}, NULL);
        for (int nap = 0; nap < 1000; nap++) {
            for (volatile int work = 0; work < 100000;)
                work++;
            interrupted |= poll(NULL, 0, 1);
        }
        assert(!interrupted);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
