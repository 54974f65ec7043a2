/*
 * ranks: 0
 * command: races
 * expect: deadlock
 * build: -pthread
 * cause: The main thread waits for a worker that needs the mutex that it holds.
 */
#include <cstdio>
#include <mutex>
#include <thread>

static std::mutex output;

static void work() {
    std::lock_guard<std::mutex> guard(output); // CITE
    std::puts("working");
}

int main() {
    std::lock_guard<std::mutex> guard(output);
    std::thread worker(work);
    worker.join(); // CITE
    std::puts("joined");
}
