/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: `volatile` is not atomic, so the flag orders nothing.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

volatile int is_ready;
double answer;

static void *compute(void *unused) {
    answer = 42; /* CITE */
    is_ready = 1; /* CITE */
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, compute, NULL);
    while (!is_ready) /* CITE */
        sched_yield();
    printf("%g\n", answer); /* CITE */
    pthread_join(thread, NULL);
    return 0;
}
