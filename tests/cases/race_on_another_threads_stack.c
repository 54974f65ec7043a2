/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: Each thread gets the address of the loop's counter, which goes on changing.
 */
#include <pthread.h>
#include <stdio.h>

static void *greet(void *number) {
    printf("thread %d\n", *(int *)number); /* CITE */
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    int number = 0;
    while (number < 2) {
        pthread_create(&threads[number], NULL, greet, &number);
        number++; /* CITE */
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    return 0;
}
