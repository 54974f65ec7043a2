/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Chunks, sections and tasks pick their scratch by the thread's number, so two that share it
 *   never overlap.
 */
#include <omp.h>
#include <stdlib.h>

enum { THREADS = 3, N = 120 };
long sums[THREADS], scratch[THREADS][8], results[N];

static long work(int item) {
    long *mine = scratch[omp_get_thread_num()];
    for (int i = 0; i < 8; i++)
        mine[i] = item;
    sums[omp_get_thread_num()]++;
    return mine[0] + mine[7];
}

int main(void) {
    long *pool = calloc(THREADS * 4, sizeof *pool), total = 0;
    if (!pool)
        return 1;
#pragma omp parallel num_threads(THREADS)
    {
        /* The number is asked for once, outside the loop. */
        long *slice = pool + 4 * omp_get_thread_num(), on_stack = 0;
#pragma omp for schedule(dynamic, 2)
        for (int i = 0; i < N; i++) {
            slice[0] = i;
            slice[1] += 1;
            on_stack++;
        }
#pragma omp for schedule(guided) nowait
        for (int i = 0; i < N; i++)
            results[i] = work(i);
        slice[2] = on_stack;
#pragma omp sections
        {
#pragma omp section
            work(1);
#pragma omp section
            work(2);
        }
#pragma omp single
        for (int i = 0; i < N; i++) {
#pragma omp task
            results[i] += work(i);
        }
    }
    for (int thread = 0; thread < THREADS; thread++)
        total += sums[thread] + pool[4 * thread + 1] + pool[4 * thread + 2];
    free(pool);
    return total != 4 * N + 2 || results[N - 1] != 4 * (N - 1);
}
