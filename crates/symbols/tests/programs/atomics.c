#include "atomics.h"
#include <stdatomic.h>

#define IS_READY() \
    (ACQUIRE(shared) != 0)

typedef _Atomic(long) counter;
struct queue {
    int length;
    counter head, tail;
};

int shared, other, head;
volatile int shared_volatile;
atomic_int shared_flag;
atomic_flag shared_lock;
struct queue shared_queue;
int atomic_mass, n_atomic;

static int atomic_number(int index) { return index + n_atomic; }

int directive_loads(void) {
    int value;
#pragma omp atomic read
    value =
        shared;
    other = 1;
    return value;
}
void directive_stores(void) {
#pragma omp atomic /* caf@ */ \
    write
    shared = 1;
}
void directive_relaxed(void) {
#pragma omp atomic
    shared += other;
}
int capture_relaxed(void) {
    int value;
#pragma omp atomic capture
    {
        value = shared;
        shared += 2;
    }
    return value;
}
void ordered_plain(void) {
#pragma omp atomic seq_cst
    shared++;
}
void reduction_relaxed(void) {
    int sum = 0;
#pragma omp parallel for \
    reduction(+ : sum)
    for (int index = 0; index < 100; index++) sum += index * other;
#pragma omp parallel reduction(+ : sum)
    {
        sum += other;
    }
    head = sum;
}
void operator_stores(void) {
    ATOMIC_WRITE
    shared = 2;
}
int stringised_loads(void) {
    int value;
    PRAGMA(omp atomic read)
    value = shared;
    return value;
}
int macro_loads(void) { return IS_READY(); }
int function_loads(void) { return atomic_load_explicit(&shared_flag, memory_order_acquire); }
void function_stores(void) {
    atomic_store_explicit(&shared_flag,
                          1, memory_order_release);
}
void function_relaxed(void) { atomic_fetch_add_explicit(&shared_flag, 1, memory_order_relaxed); }
void function_plain(void) { atomic_fetch_add_explicit(&shared_flag, 1, memory_order_release); }
void clear_stores(void) { atomic_flag_clear_explicit(&shared_lock, memory_order_release); }
void legacy_stores(void) { __sync_lock_release(&shared); }
void assembly_both(void) { __asm__ volatile("movl $1, %0" : "=m"(shared)); }
void variable_stores(void) { shared_flag = 1; }
void variable_loads(void) {
    while (!shared_flag)
        other++;
}
long member_loads(void) { return shared_queue.tail; }
int pointer_loads(atomic_int *flag) { return *flag; }
int namesake_plain(void) { return head + shared_queue.length; }
int volatile_plain(void) { return shared_volatile; }
int chemistry_plain(void) { return shared + atomic_mass + atomic_number(1) + ATOMIC_MASS(2); }
const char *comment_plain(void) {
    // #pragma omp atomic write
    shared = 1; /* atomic_store(&shared_flag, 1) */
    return shared ? "atomic_load(&shared_flag)" : "";
}

int main(void) { return 0; }
