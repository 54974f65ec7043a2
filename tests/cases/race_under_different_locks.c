/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp
 * cause: Critical sections with different names do not exclude each other, and nor do different locks.
 */
#include <omp.h>
#include <stdio.h>

int balance, transfers;
omp_lock_t locks[2];

int main(void) {
    omp_init_lock(&locks[0]);
    omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
    {
        const int thread = omp_get_thread_num();
        if (thread == 0) {
#pragma omp critical(deposit)
            balance += 5; /* CITE */
        } else {
#pragma omp critical(withdrawal)
            balance -= 3; /* CITE */
        }
        omp_set_lock(&locks[thread]);
        transfers++; /* CITE */
        omp_unset_lock(&locks[thread]);
    }
    printf("%d %d\n", balance, transfers);
    return 0;
}
