/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: A sleep is all that keeps the block from being freed while it is read.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *show(void *block) {
    printf("%d\n", ((int *)block)[20]); /* CITE */
    return NULL;
}

int main(void) {
    pthread_t thread;
    int *block = calloc(64, sizeof *block);
    pthread_create(&thread, NULL, show, block);
    usleep(50000);
    free(block); /* CITE */
    pthread_join(thread, NULL);
    return 0;
}
