/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp
 * cause: Nothing is wrong. Every shared access is atomic, under a lock, or ordered by an atomic flag.
 */
#include <omp.h>
#include <sched.h>

enum { N = 300 };
int tickets, owners[N], latest, in_critical, in_lock, in_nest, is_ready, message, received;
double weight;
static omp_lock_t lock;
static omp_nest_lock_t nest;

static void count_nested(int depth) {
    omp_set_nest_lock(&nest);
    if (depth > 0)
        count_nested(depth - 1);
    in_nest++;
    omp_unset_nest_lock(&nest);
}

static void pass_message(void) {
    if (omp_get_thread_num() == 0) {
        message = 7;
#pragma omp atomic write seq_cst
        is_ready = 1;
    } else if (omp_get_thread_num() == 1) {
        for (int seen = 0; !seen; sched_yield()) {
#pragma omp atomic read seq_cst
            seen = is_ready;
        }
        received = message;
    }
}

int main(void) {
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
#pragma omp parallel num_threads(3)
    {
        pass_message();
#pragma omp for schedule(dynamic, 10)
        for (int i = 0; i < N; i++) {
            int ticket, seen;
#pragma omp atomic capture
            ticket = tickets++;
#pragma omp atomic write
            latest = i;
#pragma omp atomic read
            seen = latest;
#pragma omp atomic
            weight += 0.5;
            owners[ticket] = seen;
#pragma omp critical(counting)
            in_critical++;
            if (!omp_test_lock(&lock))
                omp_set_lock(&lock);
            in_lock++;
            omp_unset_lock(&lock);
            count_nested(1);
        }
    }
    return tickets + in_critical + in_lock + in_nest != 5 * N || weight != N / 2 || received != 7;
}
