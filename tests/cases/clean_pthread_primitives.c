/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. Each shared variable has a primitive of its own to order it.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <time.h>

enum { THREADS = 3, ROUNDS = 50 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t posted;
long unit, turn, in_turn, table, spun, slots[THREADS], seen[THREADS], letters[THREADS];

static void initialise(void) { unit = 1; }

static void take_turn(long self) {
    const struct timespec limit = {time(NULL) + 60, 0};
    pthread_mutex_lock(&mutex);
    while (turn % THREADS != self)
        self ? pthread_cond_wait(&changed, &mutex) : pthread_cond_timedwait(&changed, &mutex, &limit);
    pthread_mutex_unlock(&mutex);
    in_turn++;
    while (pthread_mutex_trylock(&mutex) != 0)
        sched_yield();
    turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void *work(void *argument) {
    const long self = (long)argument;
    pthread_once(&once, initialise);
    letters[self] = unit;
    sem_post(&posted);
    for (int round = 0; round < ROUNDS; round++) {
        slots[self] = round;
        pthread_barrier_wait(&barrier);
        seen[self] = slots[(self + 1) % THREADS];
        pthread_barrier_wait(&barrier);
        pthread_spin_lock(&spin);
        spun++;
        pthread_spin_unlock(&spin);
        pthread_rwlock_rdlock(&table_lock);
        seen[self] += table;
        pthread_rwlock_unlock(&table_lock);
        pthread_rwlock_wrlock(&table_lock);
        table++;
        pthread_rwlock_unlock(&table_lock);
        take_turn(self);
    }
    pthread_exit(NULL);
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, THREADS);
    sem_init(&posted, 0, 0);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        sem_wait(&posted);
    const long delivered = letters[0] + letters[1] + letters[2];
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return delivered != THREADS || in_turn + table + spun != 3 * THREADS * ROUNDS;
}
