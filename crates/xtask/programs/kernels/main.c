/* Runs the kernel that is named, and prints its checksum and the peak of this process's memory. */
#include "kernels.h"
#include <stdio.h>
#include <string.h>

static double nothing(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads > 0;
}

static const struct {
    const char *name;
    double (*run)(void);
} kernels[] = {
    {"nothing", nothing},
    {"matmul", matmul},
    {"jacobi", jacobi},
    {"mandelbrot", mandelbrot},
    {"cg", conjugate_gradients},
    {"md", molecular_dynamics},
    {"bfs", breadth_first_search},
    {"histogram", histogram},
    {"hash-table", hash_table},
    {"work-queue", work_queue},
    {"merge-sort", merge_sort},
    {"queens", queens},
    {"cholesky", cholesky},
};

/* `getrusage` would count the process that this one was before `exec`. */
static void print_peak(void) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("peak kB: %ld\n", atol(line + 6));
    fclose(status);
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < sizeof kernels / sizeof *kernels; i++)
        if (strcmp(argv[1], kernels[i].name) == 0) {
            printf("checksum: %.9g\n", kernels[i].run());
            print_peak();
            return 0;
        }
    return 2;
}
