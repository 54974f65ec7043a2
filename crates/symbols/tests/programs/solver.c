void mark(void);

static inline __attribute__((always_inline)) void pack(void) {
    mark(); /* in pack */
}

static __attribute__((noinline)) void exchange(void) {
    pack(); /* in exchange */
    __asm__ volatile("");
}

int main(void) {
    exchange();
    return 0;
}
