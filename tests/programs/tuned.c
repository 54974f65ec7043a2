/* Prints a control variable as MPI_T has it once MPI runs. Then rank 0 lets messages pile up, or the job hangs. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PILE = 7, LAST_TAG = 99 };

static void pile_up(int rank) {
    int number = 0;
    if (rank == 1) {
        for (int i = 0; i < PILE; i++) MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Send(&number, 1, MPI_INT, 0, LAST_TAG, MPI_COMM_WORLD);
        return;
    }
    MPI_Recv(&number, 1, MPI_INT, 1, LAST_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    puts("piled up");
    fflush(stdout);
    while (access("go-on", F_OK) != 0) usleep(1000);
    for (int i = 0; i < PILE; i++) MPI_Recv(&number, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void mistake_the_tag(int rank) {
    int number = 0;
    if (rank == 1) MPI_Send(&number, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&number, 1, MPI_INT, 1 - rank, LAST_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void print_and_raise(const char *name) {
    int provided = -1, index, count, value;
    MPI_T_cvar_handle handle;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_index(name, &index);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    MPI_T_cvar_read(handle, &value);
    printf("%s=%d%s\n", name, value, provided < MPI_THREAD_SINGLE ? " without a thread level" : "");
    value++;
    MPI_T_cvar_write(handle, &value);
    MPI_T_cvar_handle_free(&handle);
    MPI_T_finalize();
}

int main(int argc, char **argv) {
    int rank;
    puts("main runs");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1 && strcmp(argv[1], "pile") == 0) {
        pile_up(rank);
    } else if (argc > 1 && strcmp(argv[1], "hang") == 0) {
        mistake_the_tag(rank);
    } else if (argc > 1) {
        print_and_raise(argv[1]);
    }
    MPI_Finalize();
    return 0;
}
