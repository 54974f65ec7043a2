/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: Each chunk reads what the next overwrites. The second thread comes late, so the first runs all.
 */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

enum { N = 400 };
double queue[N + 1];

int main(void) {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 1)
            usleep(50000);
#pragma omp for schedule(dynamic, 50)
        for (int i = 0; i < N; i++)
            queue[i] = queue[i + 1] + 1; /* CITE */
    }
    printf("%g\n", queue[0]);
    return 0;
}
