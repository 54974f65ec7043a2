/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread -U_FORTIFY_SOURCE
 * cause: The part that is cleared and the part that is copied have one byte in common.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

char record[8192], copy[4096];
size_t half = 4096;

static void *clear(void *unused) {
    memset(record, 0, half + 1); /* CITE */
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, clear, NULL);
    memcpy(copy, record + half, half); /* CITE */
    pthread_join(thread, NULL);
    printf("%d\n", copy[0]);
    return 0;
}
