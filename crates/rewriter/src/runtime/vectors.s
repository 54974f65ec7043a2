// Two routines that call rsi with rdi, and keep the vector registers. Saving them all takes over 100 ns on some
// processors, and moving those that copies use takes a few.

.pushsection .text.mpiscope_routines, "ax", @progbits

.macro KEEPING name, bytes
    .globl mpiscope_\name
    .hidden mpiscope_\name
    .type mpiscope_\name, @function
    .p2align 4
mpiscope_\name:
    .cfi_startproc
    push rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    sub rsp, \bytes
    and rsp, -64
.endm

.macro RETURN
    .cfi_remember_state
    leave
    .cfi_def_cfa rsp, 8
    ret
    .cfi_restore_state
.endm

// Moves registers of one kind to or from their places, which lie 64 bytes apart from `first` on.
.macro MOVE loads, instruction, kind, first, numbers:vararg
    .irp number, \numbers
        .if \loads
            \instruction \kind\number, [rsp + \first + 64 * \number]
        .else
            \instruction [rsp + \first + 64 * \number], \kind\number
        .endif
    .endr
.endm

.macro MOVE_LOW loads, instruction, kind
    MOVE \loads, \instruction, \kind, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
.endm

.macro MOVE_HIGH loads, kind
    MOVE \loads, vmovaps, \kind, 0, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    MOVE \loads, kmovq, k, 2048, 0, 1, 2, 3, 4, 5, 6, 7
.endm

.macro CALL_KEEPING kind, or, has_high
    MOVE_LOW 0, vmovaps, \kind
    .if \has_high
        MOVE_HIGH 0, \kind
    .endif
    // SSE code is slow while the upper parts are in use, so they are restored only if they hold something.
    .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \or \kind\()0, \kind\()0, \kind\number
    .endr
    .ifc \kind, zmm
        vptestmq k0, zmm0, zmm0
        kmovw eax, k0
        test al, 0xfc
    .else
        vextractf128 xmm0, ymm0, 1
        vptest xmm0, xmm0
    .endif
    setnz [rsp + 2560]
    vzeroupper
    call rsi
    .if \has_high
        MOVE_HIGH 1, \kind
    .endif
    cmp byte ptr [rsp + 2560], 0
    jne 9f
    MOVE_LOW 1, vmovaps, xmm
    RETURN
9:  MOVE_LOW 1, vmovaps, \kind
    RETURN
.endm

KEEPING with_used_vectors, 2568
    movzx eax, byte ptr [rip + {used}]
    test eax, eax
    jnz 2f
    MOVE_LOW 0, movaps, xmm
    call rsi
    MOVE_LOW 1, movaps, xmm
    RETURN
2:  cmp eax, {ymm}
    jne 3f
    CALL_KEEPING ymm, vorps, 0
3:  cmp eax, {evex}
    jne 4f
    CALL_KEEPING ymm, vorps, 1
4:  cmp eax, {zmm}
    jne 5f
    CALL_KEEPING zmm, vpord, 1
5:  call mpiscope_with_all_vectors
    RETURN
    .cfi_endproc

KEEPING with_all_vectors, {xsave_bytes}
    xor edx, edx
    .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
        mov [rsp + \offset], rdx
    .endr
    mov eax, {xsave_parts}
    cmp byte ptr [rip + {has_avx}], 0
    je 2f
    xsave64 [rsp]
    vzeroupper
    call rsi
    mov eax, {xsave_parts}
    xor edx, edx
    xrstor64 [rsp]
    RETURN
2:  fxsave64 [rsp]
    call rsi
    fxrstor64 [rsp]
    RETURN
    .cfi_endproc

.popsection
