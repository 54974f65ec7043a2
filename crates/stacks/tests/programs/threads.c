/* A thread for each way of waiting, named after its function. */
#include "host.h"
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static volatile int forever = 1;
static char byte;

FRAME static void computes(void) { while (forever) {} }
FRAME static void sleeps(void) { sleep(1000); NO_TAIL_CALL; }
FRAME static void locks(void) { pthread_mutex_lock(&held); NO_TAIL_CALL; }
FRAME static void reads(void) { int ends[2]; pipe(ends); read(ends[0], &byte, 1); NO_TAIL_CALL; }
FRAME static void receives(void) { int ends[2]; socketpair(AF_UNIX, SOCK_STREAM, 0, ends); read(ends[0], &byte, 1); NO_TAIL_CALL; }
FRAME static void polls(void) { int ends[2]; pipe(ends); poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1); NO_TAIL_CALL; }
FRAME static void flocks(void) { for (;;) flock(open(getenv("MAILBOX"), O_RDONLY), LOCK_EX); }
FRAME static void allocates(void) { while (forever) { void *volatile block = malloc(5000); free(block); } }

FRAME static void reaps(void) {
    int ends[2];
    pipe(ends);
    if (!fork()) {
        close(ends[1]);
        _exit(read(ends[0], &byte, 1));
    }
    wait(NULL);
    NO_TAIL_CALL;
}

FRAME static void litter(int depth) { if (depth) litter(depth - 1); else getpid(); NO_TAIL_CALL; }

/* The unwritten array is full of the records of calls that have returned. */
FRAME static void amid_litter(int size) {
    char array[size];
    __asm__ volatile("" : : "r"(array));
    pause();
    NO_TAIL_CALL;
}

FRAME static void litters(void) { litter(50); amid_litter(1000); NO_TAIL_CALL; }
FRAME static void in_handler(int signal) { pause(); NO_TAIL_CALL; }
FRAME static void handles(void) { signal(SIGUSR1, in_handler); raise(SIGUSR1); NO_TAIL_CALL; }

FRAME static void masks(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (forever) {}
}

FRAME static void *run(void *work) { ((void (*)(void))work)(); return NULL; }

#define START(work) do { pthread_t thread; pthread_create(&thread, NULL, run, work); pthread_setname_np(thread, #work); } while (0)

static void init(void) { START(polls); }

int main(void) {
    pthread_mutex_lock(&held);
    START(sleeps);
    host_init(init);
    START(computes); START(locks); START(reads); START(receives); START(flocks); START(allocates);
    START(reaps); START(litters); START(handles); START(masks);
    say("ready");
    pause();
    return 0;
}
