// Loops over one array of doubles, whose upper half they write.
#include <stddef.h>

enum { HALF = 4096 };

long copy(double *data, long n) {
    for (long i = 0; i < n; i++) data[HALF + i] = 2 * data[i];
    return 0;
}

long backwards(double *data, long n) {
    for (int i = (int)n - 1; i >= 0; i--) data[HALF + i] = data[i] + 1;
    return 0;
}

long stencil(double *data, long n) {
    for (long i = 1; i <= n; i++) data[HALF + i] = data[i - 1] + data[i] + data[i + 1];
    return 0;
}

long strided(double *data, long n, long step) {
    for (long i = 0; i < n; i++) data[HALF + i * step] = data[i * step] + 1;
    return 0;
}

long conditional(double *data, long n) {
    for (long i = 0; i < n; i++)
        if (data[i] > 0) data[HALF + i] = data[i];
    return 0;
}

long search(double *data, long n) {
    for (long i = 0;; i++) {
        if (data[i] == (double)n || data[i] == (double)-n) return i;
        data[HALF + i] = 1;
    }
}

long indirect(double *restrict data, long n, long step, const int *restrict order) {
    for (long i = 0; i < n; i++) data[HALF + i] = data[order[i]];
    return 0;
}

long rows(double *data, long n) {
    for (long row = 0; row < 3; row++)
        for (long i = 0; i < n; i++) data[HALF + row * 1200 + i] += data[row * 1200 + i];
    return 0;
}

long counter;
static __thread long own_counter;
static const long primes[] = {2, 3, 5, 7, 11, 13};

long count(long index) { return counter += primes[index]; }

long count_alone(void) { return ++own_counter; }

long keep_in_frame(long n) {
    volatile long sum = 0;
    for (long i = 0; i < n; i++) sum += i;
    return sum;
}

// Returns the address that it has shared.
size_t share_from_frame(size_t (*pass_on)(volatile long *)) {
    volatile long shared = 1;
    size_t address = pass_on(&shared);
    shared = 2;
    return address;
}

__attribute__((noinline)) void store(long *to) { *to = 1; }

long store_twice(long *first, long *second) {
    store(first);
    store(second);
    return 0;
}
