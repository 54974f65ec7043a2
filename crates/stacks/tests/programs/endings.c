/* Ways to end. The first argument names the handler that MPI installs, the second the way.
   Without MAILBOX it runs unobserved, for comparison. */
#include "host.h"
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define IS(text, name) !strcmp(text, name)

static const char *handler;
static int *volatile target;
static volatile int forever = 1;
static sigjmp_buf safe;
static void (*replaced)(int);
static pthread_barrier_t together;

static void on_fault(int number, siginfo_t *info, void *context) {
    if (target && info->si_addr == target) {
        if (IS(handler, "jumps"))
            siglongjmp(safe, 1);
        mprotect(target, 1, PROT_WRITE);
        return;
    }
    say("backtrace");
    if (IS(handler, "aborts"))
        abort();
    if (IS(handler, "exits"))
        exit(9);
    if (!IS(handler, "once")) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void init(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | (IS(handler, "once") ? SA_RESETHAND : 0)};
    if (!IS(handler, "none"))
        sigaction(SIGSEGV, &action, NULL);
}

static void checkpoint(int number) {
    say("checkpoint");
    if (replaced != SIG_DFL)
        replaced(number);
}

FRAME static void fault(void) { *target = 1; NO_TAIL_CALL; }
FRAME static void call_null(void) { ((void (*)(void))target)(); NO_TAIL_CALL; }
FRAME static void overflow(void) { volatile char block[1000] = {0}; if (forever) overflow(); block[0]++; }
FRAME static void free_twice(void) { void *volatile block = malloc(5000); target = malloc(5000); free(block); free(block); NO_TAIL_CALL; } // cppcheck-suppress doubleFree
FRAME static void leave(void) { exit(-3); }
FRAME static void *idle(void *unused) { pthread_barrier_wait(&together); for (;;) pause(); return unused; }
FRAME static void *fault_too(void *unused) { pthread_barrier_wait(&together); fault(); return NULL; }
__attribute__((destructor)) static void destructor(void) { if (getenv("FINALIZE_LATE")) host_finalize(); }

static void survive_faults(void) {
    target = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int round = 0; round < 1000; round++) {
        if (!sigsetjmp(safe, 1))
            fault();
        mprotect(target, 1, PROT_NONE);
    }
    target = NULL;
}

int main(int argc, char **argv) {
    const char *way = argv[2];
    handler = argv[1];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){8 << 20, 8 << 20});
    getenv("MAILBOX") ? host_init(init) : init();
    pthread_barrier_init(&together, NULL, 2);
    start("other", IS(way, "both") ? fault_too : idle);
    pthread_barrier_wait(&together);

    if (!strncmp(way, "survive", 7))
        survive_faults();
    if (IS(way, "fault") || IS(way, "both") || IS(way, "survive-fault"))
        fault();
    if (IS(way, "null"))
        call_null();
    if (IS(way, "overflow"))
        overflow();
    if (IS(way, "heap"))
        free_twice();
    if (IS(way, "late"))
        setenv("FINALIZE_LATE", "", 1);
    if (IS(way, "exit") || IS(way, "late") || IS(way, "survive-exit"))
        leave();
    if (IS(way, "children")) {
        if (!fork())
            exit(1);
        if (!fork())
            fault();
        while (wait(NULL) > 0) {}
    }
    if (IS(way, "checkpoint")) {
        replaced = signal(SIGTERM, checkpoint);
        raise(SIGTERM);
    }
    if (IS(way, "wait")) {
        say("ready");
        pause();
    }
    _exit(0);
}
