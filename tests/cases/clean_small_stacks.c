/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. The threads have the smallest stacks that there are, and use a good part of them.
 */
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4 };
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
size_t total;

static void *count(void *unused) {
    char text[4000] = {0};
    memset(text, 'x', sizeof text - 1);
    free(malloc(10));
    pthread_mutex_lock(&mutex);
    total += strlen(text);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], &attributes, count, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return total != THREADS * 3999;
}
