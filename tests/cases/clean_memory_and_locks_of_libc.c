/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Chunks reuse a block that libc has allocated for their thread, a stream's lock guards a
 *        counter, and a thread maps the place from which another has moved its pages.
 */
#define _GNU_SOURCE
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096 };

static char *map(void *place, int flags) {
    return mmap(place, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

int main(void) {
    int printed = 0;
    char *from = map(NULL, 0), *to = map(NULL, 0);
#pragma omp parallel num_threads(2)
    {
        char *label = strdup("item ?");
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 10; i++) {
            label[5] = '0' + i;
            puts(label);
        }
        free(label);
    }
#pragma omp parallel num_threads(2)
    {
        flockfile(stdout);
        printed++;
        putc_unlocked('\n', stdout);
        funlockfile(stdout);
    }
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        from[0] = 1;
        mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to);
    } else {
        usleep(100000);
        if (map(from, MAP_FIXED_NOREPLACE) == from)
            from[0] = 2;
    }
    return printed != 2;
}
