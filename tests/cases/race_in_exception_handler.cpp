/*
 * ranks: 0
 * command: races
 * expect: error
 * build: -pthread
 * cause: The exception releases the mutex before the handler counts the failure.
 */
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <thread>

static std::mutex mutex;
int attempts, failures;

static void attempt() {
    try {
        std::lock_guard<std::mutex> guard(mutex);
        attempts++; // SPARE
        throw std::runtime_error("no convergence");
    } catch (const std::exception &) {
        failures++; // CITE
    }
}

int main() {
    std::thread thread(attempt);
    attempt();
    thread.join();
    std::printf("%d of %d\n", failures, attempts);
}
