#include <atomic>
#include <memory>

std::atomic<int> shared;
std::atomic<bool> shared_flag;
std::atomic_flag shared_lock;
int other, guarded;
int first_value() { return guarded; }

extern "C" {
int member_loads() { return shared.load(std::memory_order_acquire) + other; }
void member_stores() { shared.store(other, std::memory_order_release); }
void member_relaxed() { shared.fetch_add(other, std::memory_order_relaxed); }
void member_plain() { shared.fetch_add(other); }
void mixed_plain() { shared.fetch_add(1, std::memory_order_relaxed), shared.fetch_sub(1); }
int conversion_call_loads() { return shared; }
bool flag_call_loads() { return shared_flag.load(); }
void flag_call_stores() { shared_flag.store(true, std::memory_order_release); }
void clear_stores() { shared_lock.clear(std::memory_order_release); }
int guard_loads() {
    static int value = first_value();
    return value;
}
}

int main() { return *std::make_shared<int>(0); }
