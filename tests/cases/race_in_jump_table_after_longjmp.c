/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: Both threads reach one arm of a switch, after a `longjmp`.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

int errors;
volatile int operation = 4;

__attribute__((noinline)) static void give_up(jmp_buf retry) { longjmp(retry, 1); }

static void *interpret(void *unused) {
    jmp_buf retry;
    if (!setjmp(retry))
        give_up(retry);
    switch (operation) {
    case 0: puts("push"); break;
    case 1: putchar('p'); break;
    case 2: fflush(stdout); break;
    case 3: perror("load"); break;
    case 4: errors++; break; /* CITE */
    case 5: printf("%d\n", operation); break;
    case 6: clearerr(stdout); break;
    }
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, interpret, NULL);
    interpret(NULL);
    pthread_join(thread, NULL);
    return 0;
}
