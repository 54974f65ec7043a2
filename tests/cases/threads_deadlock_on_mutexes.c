/*
 * ranks: 0
 * command: races
 * expect: deadlock
 * build: -pthread
 * cause: Three threads each hold one fork and wait for the next.
 */
#include <pthread.h>

static pthread_mutex_t forks[3] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t all_hold_one;

static void *dine(void *seat) {
    pthread_mutex_lock(&forks[(long)seat]);
    pthread_barrier_wait(&all_hold_one);
    pthread_mutex_lock(&forks[((long)seat + 1) % 3]); /* CITE */
    return NULL;
}

int main(void) {
    pthread_t threads[3];
    pthread_barrier_init(&all_hold_one, NULL, 3);
    for (long seat = 0; seat < 3; seat++)
        pthread_create(&threads[seat], NULL, dine, (void *)seat);
    pthread_join(threads[0], NULL);
    return 0;
}
