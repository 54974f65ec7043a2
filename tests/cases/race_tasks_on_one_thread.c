/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: Two tasks update `total`. The second thread sleeps, so the first runs both.
 */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

long total;

int main(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        usleep(50000);
    } else {
#pragma omp task
        total += 1; /* CITE */
#pragma omp task
        total += 2; /* CITE */
#pragma omp taskwait
        printf("%ld\n", total); /* SPARE */
    }
    return 0;
}
