/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. Atomic operations in the destructors of a thread-local variable, of a key and of a static
 *        variable order the threads.
 */
#include <atomic>
#include <memory>
#include <pthread.h>
#include <thread>
#include <unistd.h>

static void await(const std::atomic<bool> &flag) {
    while (!flag.load())
        usleep(1000);
}

struct Logger {
    int lines = 0;
    std::atomic<bool> must_stop{false};
    std::thread writer{[this] {
        await(must_stop);
        lines = 0;
    }};
    ~Logger() {
        must_stop.store(true);
        writer.join();
    }
};

thread_local std::shared_ptr<int> kept;
std::atomic<bool> has_left;
int result;

int main() {
    static Logger logger;

    auto shared = std::make_shared<int>(1);
    std::thread reader([shared]() mutable {
        kept = std::move(shared);
        result = *kept;
    });
    usleep(100000);
    shared.reset();
    reader.join();

    pthread_key_t key;
    pthread_key_create(&key, [](void *) { has_left.store(true); });
    std::thread leaver([key] {
        pthread_setspecific(key, &result);
        result = 2;
    });
    await(has_left);
    result = 3;
    leaver.join();

    logger.lines++;
}
