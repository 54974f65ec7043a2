/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -fopenmp -ldl -Wl,--as-needed
 * link: ../libraries/accumulate.c
 * cause: The same array is updated in a library that is loaded when the threads exist already.
 */
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>

double sums[100];
static void (*accumulate)(double *, int, double);

int main(void) {
    glob_t plugins;
    if (glob("./*.so", 0, NULL, &plugins) != 0)
        return 1;
#pragma omp parallel num_threads(2)
    {
#pragma omp single
        *(void **)&accumulate = dlsym(dlopen(plugins.gl_pathv[0], RTLD_NOW), "accumulate");
        accumulate(sums, 100, 1); /* CITE */
        puts("added");
    }
    globfree(&plugins);
    return 0;
}
