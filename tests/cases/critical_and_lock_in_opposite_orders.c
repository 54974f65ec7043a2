/*
 * ranks: 0
 * command: races
 * expect: warning
 * build: -fopenmp
 * code: lock-order
 * cause: One thread takes the lock inside the critical section, and the other around it.
 */
#include <omp.h>
#include <stdio.h>
#include <unistd.h>

static omp_lock_t lock;

int main(void) {
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
#pragma omp critical
        {
            omp_set_lock(&lock); /* CITE */
            omp_unset_lock(&lock);
        }
    } else {
        usleep(100000);
        omp_set_lock(&lock); /* CITE */
#pragma omp critical
        puts("inside both");
        omp_unset_lock(&lock);
    }
    return 0;
}
