/*
 * ranks: 0
 * command: races
 * expect: deadlock
 * build: -fopenmp
 * cause: One thread waits at the barrier with the lock that the other needs to get there.
 */
#include <omp.h>

static omp_lock_t lock;

int main(void) {
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
        omp_set_lock(&lock); /* CITE */
#pragma omp barrier
        omp_unset_lock(&lock);
    }
    return 0;
}
