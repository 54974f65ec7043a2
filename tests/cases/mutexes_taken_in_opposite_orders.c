/*
 * ranks: 0
 * command: races
 * expect: warning
 * build: -pthread
 * code: lock-order
 * cause: The transfers lock the accounts in opposite orders. Only a sleep keeps them from deadlock.
 */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t savings = PTHREAD_MUTEX_INITIALIZER, current = PTHREAD_MUTEX_INITIALIZER;

static void *save(void *unused) {
    pthread_mutex_lock(&current);
    pthread_mutex_lock(&savings); /* CITE */
    pthread_mutex_unlock(&savings);
    pthread_mutex_unlock(&current);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, save, NULL);
    usleep(100000);
    pthread_mutex_lock(&savings);
    pthread_mutex_lock(&current); /* CITE */
    pthread_mutex_unlock(&current);
    pthread_mutex_unlock(&savings);
    pthread_join(thread, NULL);
    return 0;
}
