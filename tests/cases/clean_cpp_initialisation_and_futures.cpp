/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread -std=c++17
 * cause: Nothing is wrong. Static objects, `call_once`, futures and the library's locks order all that is shared.
 */
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

using namespace std::chrono_literals;

static std::once_flag once;
static std::shared_mutex table_mutex;
static std::mutex mutex;
static std::condition_variable arrived;
int configured, promised, table, arrivals;

static const std::vector<int> &primes() {
    static const std::vector<int> known{2, 3, 5, 7};
    return known;
}

static int work(std::shared_future<void> go, int self) {
    // The late ones find the object constructed, which they learn from a plain move.
    std::this_thread::sleep_for(self * 10ms);
    int sum = primes()[3];
    std::call_once(once, [] { configured = 10; });
    sum += configured;
    go.wait();
    sum += promised;
    {
        const std::unique_lock writing(table_mutex);
        table++;
    }
    {
        const std::shared_lock reading(table_mutex);
        sum += table == 0;
    }
    const std::scoped_lock guard(mutex);
    arrivals++;
    arrived.notify_one();
    return sum;
}

int main() {
    std::promise<void> promise;
    const std::shared_future<void> go = promise.get_future().share();
    std::vector<std::future<int>> results;
    for (int self = 0; self < 3; self++)
        results.push_back(std::async(std::launch::async, work, go, self));
    promised = 100;
    promise.set_value();
    {
        std::unique_lock guard(mutex);
        arrived.wait_for(guard, 60s, [] { return arrivals == 3; });
    }
    int total = table;
    for (std::future<int> &result : results)
        total += result.get();
    return total != 3 * 118;
}
