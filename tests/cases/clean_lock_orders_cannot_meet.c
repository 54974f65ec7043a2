/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. The opposite orders are under a common mutex, or only tried, or of mutexes that were made
 *   anew.
 */
#include <pthread.h>
#include <stddef.h>

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER, gated[2], tried[2], renewed[2];

static void nest(pthread_mutex_t *outer, pthread_mutex_t *inner, int (*take)(pthread_mutex_t *)) {
    pthread_mutex_lock(outer);
    if (take(inner) == 0)
        pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

static void *work(void *argument) {
    const int first = argument != NULL;
    pthread_mutex_lock(&gate);
    nest(&gated[first], &gated[!first], pthread_mutex_lock);
    pthread_mutex_unlock(&gate);
    nest(&tried[first], &tried[!first], first ? pthread_mutex_trylock : pthread_mutex_lock);

    pthread_mutex_lock(&gate);
    pthread_mutex_init(&renewed[0], NULL);
    pthread_mutex_init(&renewed[1], NULL);
    nest(&renewed[first], &renewed[!first], pthread_mutex_lock);
    pthread_mutex_destroy(&renewed[0]);
    pthread_mutex_destroy(&renewed[1]);
    pthread_mutex_unlock(&gate);
    return NULL;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 2; i++) {
        pthread_mutex_init(&gated[i], NULL);
        pthread_mutex_init(&tried[i], NULL);
    }
    pthread_create(&thread, NULL, work, &gate);
    work(NULL);
    pthread_join(thread, NULL);
    return 0;
}
