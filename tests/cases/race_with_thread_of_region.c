/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp -pthread
 * cause: A thread that was started in a parallel region outlives it.
 */
#include <pthread.h>

int ticks;

static void *tick(void *unused) {
    ticks++; /* CITE */
    return NULL;
}

int main(void) {
    pthread_t ticker;
#pragma omp parallel num_threads(2)
#pragma omp master
    pthread_create(&ticker, NULL, tick, NULL);
    ticks += 2; /* CITE */
    return pthread_join(ticker, NULL);
}
