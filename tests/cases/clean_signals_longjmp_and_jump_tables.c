/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. Each thread interprets a program of its own, while a timer interrupts it and it recovers
 *   from faults.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>

static _Thread_local sigjmp_buf recovery;
static atomic_long ticks;
long *volatile nowhere;

static void tick(int number) { ticks++; }
static void recover(int number) { siglongjmp(recovery, 1); }
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

__attribute__((noinline)) static void step(unsigned long *cells, int operation) {
    static const void *const labels[] = {(&&even), (&&odd)};
    switch (operation % 7) {
    case 0: cells[0] += 3; break;
    case 1: cells[1] ^= cells[0]; break;
    case 2: cells[2] += cells[1] >> 1; break;
    case 3: cells[3] -= cells[2]; break;
    case 4: cells[0] *= 5; break;
    case 5: cells[1] += 11; break;
    case 6: cells[2] ^= cells[3]; break;
    }
    goto *labels[operation & 1];
even:
    cells[3]++;
odd:
    cells[0]++;
}

static void *interpret(void *cells) {
    int operations[1000];
    for (int i = 0; i < 1000; i++)
        operations[i] = i * 37 % 1000;
    qsort(operations, 1000, sizeof *operations, compare);
    for (volatile int round = 0; round < 200; round++) {
        if (sigsetjmp(recovery, 1) == 0)
            *nowhere = 1;
        for (int i = 0; i < 1000; i++)
            step(cells, operations[i]);
    }
    return NULL;
}

int main(void) {
    unsigned long expected[4] = {0}, cells[2][4] = {{0}};
    pthread_t thread;
    signal(SIGSEGV, recover);
    signal(SIGALRM, tick);
    interpret(expected);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    pthread_create(&thread, NULL, interpret, cells[0]);
    interpret(cells[1]);
    pthread_join(thread, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    return cells[0][2] != expected[2] || cells[1][3] != expected[3];
}
