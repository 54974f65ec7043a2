/* Situations in which a look must work and do no harm. The argument names one. */
#include "host.h"
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <time.h>

static volatile int busy = 1;
#ifdef THREAD_LOCAL_BYTES
__thread char thread_local_data[THREAD_LOCAL_BYTES];
#endif

FRAME static void *nap(void *unused) {
    for (unsigned round = 0; busy; round++) {
        errno = EDOM;
        for (volatile int step = round * 7919 % 200000; step; step--) {}
        assert(*(volatile int *)&errno == EDOM);
        assert((round % 8 ? usleep(20) : poll(NULL, 0, 1)) == 0);
    }
    return NULL;
}

FRAME static void *reload(void *unused) {
    while (busy)
        dlclose(dlopen("libm.so.6", RTLD_NOW));
    return NULL;
}

FRAME static void *spin(void *unused) { while (busy) {} return NULL; }

FRAME static void *starve(void *unused) {
    pthread_setname_np(pthread_self(), "starved");
    say("ready");
    setpriority(PRIO_PROCESS, 0, 19);
    while (busy) {}
    return NULL;
}

FRAME static void descend(int depth) { if (depth) descend(depth - 1); else pause(); NO_TAIL_CALL; }
FRAME static void *deep(void *unused) { descend(200); return NULL; }
FRAME static void *last(void *main) { pthread_join(*(pthread_t *)main, NULL); say("ready"); getchar(); return NULL; }
static void never(int signal) { abort(); }

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int main(int argc, char **argv) {
    int before = descriptors();
    signal(SIGRTMAX - 5, never);
    host_init(NULL);

    if (!strcmp(argv[1], "crowd")) {
        for (int count = 0; count < 300; count++)
            start("deep", deep);
    } else if (!strcmp(argv[1], "main-ends")) {
        static pthread_t self, other;
        self = pthread_self();
        pthread_create(&other, NULL, last, &self);
        host_finalize();
        pthread_exit(NULL);
    } else if (!strcmp(argv[1], "starved")) {
        cpu_set_t core;
        CPU_ZERO(&core);
        CPU_SET(sched_getcpu(), &core);
        sched_setaffinity(0, sizeof core, &core);
        start("spins", spin);
        start("starved", starve);
        getchar();
        return 0;
    } else if (!strcmp(argv[1], "busy")) {
        pthread_t threads[] = {start("nap", nap), start("reload", reload)};
        say("ready");
        getchar();
        busy = 0;
        pthread_join(threads[0], NULL);
        pthread_join(threads[1], NULL);
        return descriptors() != before;
    }
    say("ready");
    getchar();
    return 0;
}
