/*
 * ranks: 2
 * command: run
 * expect: clean
 * cause: Nothing is wrong: the program maps its pages on demand from a SIGSEGV handler, as some runtimes do. No rank
 *   has crashed.
 */
#include <mpi.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

static volatile char *page;

static void allow_access(int signal_number) { mprotect((void *)page, 1, PROT_READ | PROT_WRITE); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    signal(SIGSEGV, allow_access);
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Barrier(MPI_COMM_WORLD);
    page[0] = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
