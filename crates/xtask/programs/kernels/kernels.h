/* Race-free kernels. Each returns a checksum that depends neither on the schedule nor on the number of threads. */
#include <stdint.h>
#include <stdlib.h>

double matmul(void), jacobi(void), mandelbrot(void);
double conjugate_gradients(void), molecular_dynamics(void), breadth_first_search(void);
double histogram(void), hash_table(void), work_queue(void);
double merge_sort(void), queens(void), cholesky(void);

static inline void *zeroed(size_t count, size_t size) {
    void *block = calloc(count, size);
    if (!block)
        abort();
    return block;
}

/* The random number with this index, by SplitMix64. */
static inline uint64_t random_at(uint64_t index) {
    uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline double fraction_at(uint64_t index) { return (double)(random_at(index) >> 11) * 0x1p-53; }
