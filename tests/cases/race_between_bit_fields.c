/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: Two bit fields share a byte. The two characters beside them do not.
 */
#include <pthread.h>
#include <stdio.h>

struct {
    unsigned char is_read : 1, is_written : 1;
    char reader, writer;
} state;

static void *read_input(void *unused) {
    state.is_read = 1; /* CITE */
    puts("read");
    state.reader = 'r'; /* SPARE */
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, read_input, NULL);
    state.is_written = 1; /* CITE */
    puts("written");
    state.writer = 'w'; /* SPARE */
    pthread_join(thread, NULL);
    return 0;
}
