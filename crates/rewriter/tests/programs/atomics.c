// Atomic operations, and loops that wait or only seem to.
#include <sched.h>

long add(long *shared, long n) {
    __atomic_fetch_add(shared, 1, __ATOMIC_SEQ_CST);
    return n + 1;
}

long fetch_and_add(long *shared) { return __atomic_fetch_add(shared, 1, __ATOMIC_SEQ_CST); }

long fence(void) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return 0;
}

long reduce(double *shared, long n) {
    double part = (double)n;
#pragma omp atomic
    *shared += part;
    return 0;
}

long pass_on(const long *from, long *to) {
    __atomic_store_n(to, __atomic_load_n(from, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);
    return 0;
}

long spin(const volatile long *flag) {
    while (!*flag) {}
    return 0;
}

long spin_and_yield(const long *flag, long wanted) {
    while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != wanted) sched_yield();
    return 0;
}

long reload_bound(const volatile long *bound) {
    long sum = 0;
    for (long i = 0; i < *bound; i++) sum += i * i;
    return sum;
}

long chase(void *const volatile *link) {
    while (*link) link = *link;
    return 0;
}
