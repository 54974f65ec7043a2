/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. Detached threads that nothing orders get the stack, thread-local storage, heap and mappings
 *   of earlier ones.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 8, COUNT = 512 };
static _Thread_local long local[COUNT];
static pthread_key_t key;

__attribute__((noinline)) static void fill(volatile long *values) {
    for (int i = 0; values && i < COUNT; i++)
        values[i] = i;
}

static void *work(void *handed) {
    long on_stack[COUNT];
    fill(on_stack);
    fill(local);
    fill(handed);
    long *grown = realloc(handed, 64 * sizeof on_stack);
    fill(grown);
    pthread_setspecific(key, grown);
    long *mapped = mmap(NULL, sizeof on_stack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill(mapped);
    munmap(mapped, sizeof on_stack);
    return NULL;
}

int main(void) {
    pthread_key_create(&key, free);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        long *handed = malloc(COUNT * sizeof *handed);
        fill(handed);
        pthread_create(&thread, NULL, work, handed);
        pthread_detach(thread);
        usleep(10000);
    }
    return 0;
}
