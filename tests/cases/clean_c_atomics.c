/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. C's atomics and the compiler's own order a ring and two spin locks, mostly by plain moves.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

enum { ITEMS = 200, ROOM = 8 };
struct {
    atomic_uint head;
    unsigned tail;
    long items[ROOM];
} ring;
static atomic_flag flag = ATOMIC_FLAG_INIT;
static atomic_int has_started;
int legacy_lock, greeting, under_flag, under_legacy;

static void count(void) {
    while (atomic_flag_test_and_set_explicit(&flag, memory_order_acquire))
        sched_yield();
    under_flag++;
    atomic_flag_clear_explicit(&flag, memory_order_release);
    while (__sync_lock_test_and_set(&legacy_lock, 1))
        sched_yield();
    under_legacy++;
    __sync_lock_release(&legacy_lock);
}

static void *produce(void *unused) {
    greeting = 1;
    has_started = 1;
    for (unsigned head = 0; head < ITEMS; head++) {
        while (head - ACQUIRE(ring.tail) == ROOM)
            sched_yield();
        ring.items[head % ROOM] = head;
        atomic_store_explicit(&ring.head, head + 1, memory_order_release);
        count();
    }
    return NULL;
}

int main(void) {
    pthread_t producer;
    pthread_create(&producer, NULL, produce, NULL);
    while (!has_started)
        sched_yield();
    long sum = greeting;
    for (unsigned tail = 0; tail < ITEMS; tail++) {
        while (atomic_load_explicit(&ring.head, memory_order_acquire) == tail)
            sched_yield();
        sum += ring.items[tail % ROOM];
        RELEASE(ring.tail, tail + 1);
        count();
    }
    pthread_join(producer, NULL);
    return sum != 1 + ITEMS * (ITEMS - 1) / 2 || under_flag + under_legacy != 4 * ITEMS;
}
