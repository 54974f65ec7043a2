/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -fopenmp -pthread
 * cause: Nothing is wrong. Exceptions unwind through destructors and locks, and one is handed to another thread.
 */
#include <future>
#include <mutex>
#include <stdexcept>
#include <vector>

static std::mutex mutex;
int thrown;

struct Counter {
    int &count;
    ~Counter() { count++; }
};

__attribute__((noinline)) static int descend(int depth, int &unwound) {
    const Counter counter{unwound};
    const std::vector<int> freed_on_the_way(10, depth);
    if (depth > 0)
        return descend(depth - 1, unwound) + freed_on_the_way[9];
    const std::lock_guard<std::mutex> guard(mutex);
    thrown++;
    throw std::out_of_range("at the bottom");
}

static int rethrow(int &unwound) {
    try {
        return descend(3, unwound);
    } catch (const std::bad_alloc &) {
        return -1;
    } catch (...) {
        throw;
    }
}

int main() {
    int unwound = 0, caught = 0;
#pragma omp parallel for num_threads(3) schedule(dynamic) reduction(+ : unwound, caught)
    for (int i = 0; i < 30; i++) {
        try {
            rethrow(unwound);
        } catch (const std::logic_error &error) {
            caught += error.what()[0] == 'a';
        }
    }
    try {
        std::async(std::launch::async, rethrow, std::ref(unwound)).get();
    } catch (const std::out_of_range &) {
        caught++;
    }
    return caught != 31 || thrown != 31 || unwound != 4 * 31;
}
