/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * says: SIGSEGV
 * cause: The pointer is withdrawn while another thread still needs it, which then crashes.
 */
#include <pthread.h>
#include <unistd.h>

int cell;
int *current = &cell;

static void *withdraw(void *unused) {
    current = NULL; /* CITE */
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, withdraw, NULL);
    for (;;) {
        usleep(10000);
        *current += 1; /* CITE */
    }
}
