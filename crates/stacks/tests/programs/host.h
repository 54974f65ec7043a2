#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that keeps its own frame, and its name. */
#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("")

struct path {
    size_t frames, checks;
    void *returns[32];
    struct {
        void **slot, *value;
    } check[32];
};

void host_init(void (*init)(void));
void host_finalize(void);
void host_path(void *frame, size_t max_frames, size_t max_checks, struct path *path);

static inline void say(const char *line) { dprintf(1, "%s\n", line); }

static inline pthread_t start(const char *name, void *(*work)(void *)) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, work, NULL) == 0);
    pthread_setname_np(thread, name);
    return thread;
}
