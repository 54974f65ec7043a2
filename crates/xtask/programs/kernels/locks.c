/* Atomics, locks and condition variables, each around little work. */
#include "kernels.h"
#include <omp.h>
#include <pthread.h>

double histogram(void) {
    const long count = 14000000, bins = 1 << 16;
    uint32_t *samples = zeroed(count, sizeof *samples);
    long *heights = zeroed(bins, sizeof *heights), checksum = 0;
#pragma omp parallel for
    for (long i = 0; i < count; i++)
        samples[i] = random_at(i);
    for (int shift = 0; shift <= 16; shift += 16) {
#pragma omp parallel for
        for (long i = 0; i < count; i++) {
#pragma omp atomic
            heights[(samples[i] >> shift) % bins]++;
        }
    }
    for (long bin = 0; bin < bins; bin++)
        checksum += heights[bin] * (bin % 7);
    return checksum;
}

struct entry {
    uint64_t key;
    long count;
    struct entry *next;
};

/* Counts keys in chains of allocated entries, with a lock for each stripe of buckets. */
double hash_table(void) {
    const long insertions = 1600000, keys = 4000000, buckets = 1 << 20, stripes = 4096;
    struct entry **table = zeroed(buckets, sizeof *table);
    omp_lock_t *locks = zeroed(stripes, sizeof *locks);
    long checksum = 0;
    for (long stripe = 0; stripe < stripes; stripe++)
        omp_init_lock(&locks[stripe]);
#pragma omp parallel for
    for (long i = 0; i < insertions; i++) {
        const uint64_t key = random_at(i) % keys, bucket = random_at(~key) % buckets;
        omp_set_lock(&locks[bucket % stripes]);
        struct entry **place = &table[bucket];
        while (*place && (*place)->key != key)
            place = &(*place)->next;
        if (!*place) {
            *place = zeroed(1, sizeof **place);
            (*place)->key = key;
        }
        (*place)->count++;
        omp_unset_lock(&locks[bucket % stripes]);
    }
#pragma omp parallel for reduction(+ : checksum)
    for (long bucket = 0; bucket < buckets; bucket++)
        for (const struct entry *entry = table[bucket]; entry; entry = entry->next)
            checksum += entry->count * entry->count;
    return checksum;
}

enum { JOBS = 200000, JOB_SIZE = 64, ROOM = 256 };

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_job, has_room;
    uint32_t *jobs[ROOM];
    long added, taken, total;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, {NULL}, 0, 0, 0};

static void add_job(uint32_t *job) {
    pthread_mutex_lock(&queue.mutex);
    while (queue.added - queue.taken == ROOM)
        pthread_cond_wait(&queue.has_room, &queue.mutex);
    queue.jobs[queue.added++ % ROOM] = job;
    pthread_cond_signal(&queue.has_job);
    pthread_mutex_unlock(&queue.mutex);
}

static uint32_t *take_job(long last_result) {
    pthread_mutex_lock(&queue.mutex);
    queue.total += last_result;
    while (queue.added == queue.taken)
        pthread_cond_wait(&queue.has_job, &queue.mutex);
    uint32_t *job = queue.jobs[queue.taken++ % ROOM];
    if (queue.added - queue.taken <= ROOM / 2)
        pthread_cond_signal(&queue.has_room);
    pthread_mutex_unlock(&queue.mutex);
    return job;
}

static void *work(void *unused) {
    long result = 0;
    for (uint32_t *job; (job = take_job(result));) {
        for (int pass = 0; pass < 4; pass++)
            for (int i = 1; i < JOB_SIZE; i++)
                job[i] ^= random_at(job[i - 1]);
        result = job[JOB_SIZE - 1] % 1000;
    }
    return NULL;
}

/* The main thread fills blocks, and workers hash them. A null job tells a worker to end. */
double work_queue(void) {
    const int workers = omp_get_max_threads();
    pthread_t *threads = zeroed(workers, sizeof *threads);
    uint32_t *blocks = zeroed((size_t)JOBS * JOB_SIZE, sizeof *blocks);
    for (int i = 0; i < workers; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long job = 0; job < JOBS; job++) {
        for (long i = job * JOB_SIZE; i < (job + 1) * JOB_SIZE; i++)
            blocks[i] = random_at(i);
        add_job(&blocks[job * JOB_SIZE]);
    }
    for (int i = 0; i < workers; i++)
        add_job(NULL);
    for (int i = 0; i < workers; i++)
        pthread_join(threads[i], NULL);
    return queue.total;
}
