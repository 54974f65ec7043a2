/* Compares call paths with backtrace(), and requires that checks which hold never mislead. */
#include "host.h"
#include <alloca.h>
#include <execinfo.h>

static struct known {
    void *frame;
    struct path path;
} known[20000];
static size_t known_count, recognised, same_bucket, max_frames = 32, max_checks = 32;
static struct path last;

static int holds(const struct path *path) {
    for (size_t i = 0; i < path->checks; i++)
        if (*path->check[i].slot != path->check[i].value)
            return 0;
    return 1;
}

/* For code that a signal has interrupted, the path has one more than the address, as for a caller. */
static int agrees(const struct path *path, void **truth) {
    for (size_t i = 0; i < path->frames; i++)
        if (path->returns[i] != truth[i] && path->returns[i] != (char *)truth[i] + 1)
            return 0;
    return 1;
}

FRAME static void wrapper(void) {
    void *frame = __builtin_frame_address(0), *truth[64];
    backtrace(truth, 64);
    host_path(frame, max_frames, max_checks, &last);
    assert(last.frames <= max_frames && last.checks <= max_checks && holds(&last));
    assert(agrees(&last, truth + 1));

    for (struct known *old = known; old < known + known_count; old++) {
        if (old->frame != frame || old->path.returns[0] != truth[1])
            continue;
        if (holds(&old->path)) {
            assert(agrees(&old->path, truth + 1));
            recognised++;
            return;
        }
        same_bucket++;
    }
    known[known_count++] = (struct known){frame, last};
}

/* Its block is left unwritten, so the return addresses of earlier calls survive in it. */
FRAME static void allocating(int size) {
    void *block = alloca(size);
    __asm__ volatile("" : : "r"(block));
    wrapper();
    NO_TAIL_CALL;
}

FRAME static void plain(int size) {
    allocating(size);
    NO_TAIL_CALL;
}

FRAME static void with_array(int own, int size) {
    char array[own];
    __asm__ volatile("" : : "r"(array));
    plain(size);
    NO_TAIL_CALL;
}

FRAME static void realigned(int own, int size) {
    char array[own], aligned[64] __attribute__((aligned(64)));
    __asm__ volatile("" : : "r"(array), "r"(aligned));
    plain(size);
    NO_TAIL_CALL;
}

static void expect(size_t frames, const char *what) {
    if (last.frames != frames) {
        dprintf(2, "%s: %zu frames, not %zu\n", what, last.frames, frames);
        exit(1);
    }
}

FRAME static void *in_thread(void *unused) {
    plain(16);
    expect(3, "thread");
    return NULL;
}

FRAME static void in_handler(int signal) {
    plain(16);
    assert(last.frames >= 6);
}

int main(void) {
    for (int round = 0; round < 3000; round++) {
        int own = 16 + 16 * (rand() % 12), size = 16 + 16 * (rand() % 24);
        switch (round % 3) {
        case 0: plain(size); break;
        case 1: with_array(own, size); break;
        case 2: realigned(own, size); break;
        }
        expect(round % 3 ? 4 : 3, "main");
    }
    assert(recognised > 1000 && same_bucket > 1000);

    for (max_checks = 0; max_checks < 32; max_checks++)
        realigned(16, 16);
    pthread_join(start("worker", in_thread), NULL);
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    max_frames = 2;
    with_array(16, 16);
    expect(2, "cut");
    max_frames = 32;
    wrapper();
    expect(1, "direct");
    assert(last.checks == 0);
    return 0;
}
