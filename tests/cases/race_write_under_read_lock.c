/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: Readers do not exclude each other, yet each counts its look-up.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
int lookups;

static void *look_up(void *unused) {
    pthread_rwlock_rdlock(&lock);
    lookups++; /* CITE */
    pthread_rwlock_unlock(&lock);
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, look_up, NULL);
    usleep(20000);
    look_up(NULL);
    pthread_join(thread, NULL);
    printf("%d\n", lookups); /* SPARE */
    return 0;
}
