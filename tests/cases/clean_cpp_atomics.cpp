/*
 * ranks: 0
 * command: races
 * expect: clean
 * build: -pthread
 * cause: Nothing is wrong. Atomics order a lock-free stack, a spin lock, and the last owner of a shared object.
 */
#include <atomic>
#include <memory>
#include <thread>
#include <vector>

struct Node {
    long value;
    Node *next;
};

static std::atomic<Node *> top;
static std::atomic<bool> is_locked;
static std::atomic<long> pushes;
long under_lock, final_sum;

struct Tally {
    long parts[3] = {};
    ~Tally() { final_sum = parts[0] + parts[1] + parts[2]; }
};

static void work(std::shared_ptr<Tally> tally, int self) {
    for (int i = 0; i < 100; i++) {
        Node *node = new Node{1, top.load(std::memory_order_relaxed)};
        while (!top.compare_exchange_weak(node->next, node, std::memory_order_release, std::memory_order_relaxed)) {
        }
        pushes.fetch_add(1, std::memory_order_relaxed);
        while (is_locked.load(std::memory_order_relaxed) || is_locked.exchange(true, std::memory_order_acquire))
            std::this_thread::yield();
        under_lock++;
        is_locked.store(false, std::memory_order_release);
        const std::weak_ptr<Tally> weak = tally;
        weak.lock()->parts[self]++;
    }
}

int main() {
    std::vector<std::thread> threads;
    auto tally = std::make_shared<Tally>();
    for (int self = 0; self < 3; self++)
        threads.emplace_back(work, tally, self);
    tally.reset();
    for (long popped = 0; popped < 300; std::this_thread::yield())
        for (Node *node = top.exchange(nullptr, std::memory_order_acquire); node;) {
            const std::unique_ptr<Node> owned(node);
            popped += node->value;
            node = node->next;
        }
    for (std::thread &thread : threads)
        thread.join();
    return pushes != 300 || under_lock != 300 || final_sum != 300;
}
