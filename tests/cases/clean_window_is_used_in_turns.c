/*
 * ranks: 2
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Fences, locks, messages and a polled flag order each rank's use of its window with the other's.
 */
#include <mpi.h>
#include <stdio.h>

enum { N = 32, ROUNDS = 50 };

static int rank, peer, (*grid)[N];
static long sum;
static MPI_Win window;

static void fences(void) {
    MPI_Datatype column;
    MPI_Type_vector(N, 1, N, MPI_INT, &column);
    MPI_Type_commit(&column);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
        MPI_Put(&grid[0][N - 1], 1, column, peer, 0, 1, column, window);
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < N; i++)
            for (int j = 1; j < N - 1; j++) grid[i][j] = grid[i][j + 1];
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        for (int i = 0; i < N; i++) grid[i][N - 1] = grid[i][0] + 1;
    }
    MPI_Type_free(&column);
}

static void locks(void) {
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
        MPI_Put(&round, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
        MPI_Win_unlock(peer, window);
        MPI_Win_lock(round % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, rank, 0, window);
        sum += grid[0][0];
        MPI_Win_unlock(rank, window);
    }
}

static void messages(void) {
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2 == rank) {
            MPI_Put(&round, 1, MPI_INT, peer, 1, 1, MPI_INT, window);
            MPI_Win_flush(peer, window);
            MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            sum += grid[0][1]++;
        }
    }
}

static void polled_flag(void) {
    volatile int *flag = &grid[0][2];
    for (int round = 1, found; round <= ROUNDS; round++) {
        if (round % 2 == rank) {
            MPI_Put(&round, 1, MPI_INT, peer, 3, 1, MPI_INT, window);
            MPI_Win_flush(peer, window);
            MPI_Put(&round, 1, MPI_INT, peer, 2, 1, MPI_INT, window);
            MPI_Win_flush(peer, window);
        } else {
            do {
                MPI_Iprobe(peer, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
                MPI_Win_sync(window);
            } while (*flag != round);
            sum += grid[0][3]++;
        }
    }
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    MPI_Win_allocate(N * sizeof *grid, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &grid, &window);
    for (int i = 0; i < N * N; i++) grid[i / N][i % N] = 0;
    fences();
    grid[0][2] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    locks();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    messages();
    MPI_Barrier(MPI_COMM_WORLD);
    polled_flag();
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    printf("%d\n", sum > 0);
    MPI_Finalize();
}
