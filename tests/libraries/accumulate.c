/* A user's own shared library, for the cases of `mpiscope races`. */
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void accumulate(double *sums, int count, double amount) {
    for (int i = 0; i < count; i++)
        sums[i] += amount;
}

void accumulate_safely(double *sums, int count, double amount) {
    pthread_mutex_lock(&mutex);
    accumulate(sums, count, amount);
    pthread_mutex_unlock(&mutex);
}
