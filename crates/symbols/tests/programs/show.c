/* Prints where its argument lies, as the probe records it. */
#define _GNU_SOURCE
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <unwind.h>

#ifdef __x86_64__
#define FRAME_POINTER 6
#else
#define FRAME_POINTER 29
#endif

extern char __executable_start, _end;

struct search {
    uintptr_t address, call, sp, fp;
};

/* A context's "CFA" is its own stack pointer, and so the canonical frame address of the frame before it. */
static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *state) {
    struct search *inner = state;
    uintptr_t address = inner->address, sp = _Unwind_GetCFA(frame);
    if (address < sp) {
        printf("%lu %ld %ld %ld\n", inner->call - _r_debug.r_map->l_addr, (long)(address - sp),
               (long)(address - inner->sp), (long)(address - inner->fp));
        return _URC_END_OF_STACK;
    }
    *inner = (struct search){address, _Unwind_GetIP(frame) - 1, sp, _Unwind_GetGR(frame, FRAME_POINTER)};
    return _URC_NO_REASON;
}

void show(const char *address) {
    struct search search = {.address = (uintptr_t)address};
    if (&__executable_start <= address && address < &_end)
        printf("%lu\n", search.address - _r_debug.r_map->l_addr);
    else
        _Unwind_Backtrace(visit, &search);
}

void show_(const char *address) { show(address); }
