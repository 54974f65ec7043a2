// The routines that all copies share. A copy calls each of them the same way:
//
//     lea rsp, [rsp - 128]    ; past the red zone
//     push argument
//     call routine            ; which returns with rsp as it was before all three

.pushsection .text.mpiscope_routines, "ax", @progbits

.macro ROUTINE name
    .globl mpiscope_\name
    .hidden mpiscope_\name
    .type mpiscope_\name, @function
    .p2align 4
mpiscope_\name:
.endm

.macro BEGIN_FRAME
    .cfi_startproc
    .cfi_def_cfa rsp, 144
    .cfi_offset rip, -144
.endm

.macro SAVE registers:vararg
    .irp register, \registers
        push \register
        .cfi_adjust_cfa_offset 8
    .endr
.endm

.macro RESTORE registers:vararg
    .irp register, \registers
        pop \register
        .cfi_adjust_cfa_offset -8
    .endr
.endm

.macro FLAGS_TO_AX
    lahf
    seto al
.endm

.macro FLAGS_FROM_AX
    add al, 127
    sahf
.endm

// Moves the open run of the site in the argument to the log, and opens one at `address`: an empty one with the
// lane's new stride for a loop, or else one with this access. It changes `address` and the flags.
.macro NEW_RUN for_loop, address, run, run32, end, end32, value, value32, first
    BEGIN_FRAME
    SAVE \run, \end, \value, \first
    mov \run32, [rsp + 40]
    mov \end, gs:[{log_end}]
    mov [\end + 28], \run32
    shl \run32, 5
    mov \value32, gs:[\run + {runs} + 24]
    mov [\end + 24], \value32
    mov \value, gs:[\run + {runs} + 16]
    mov [\end + 16], \value
    mov \first, gs:[\run + {runs} + 8]
    mov [\end + 8], \first
    mov \value, gs:[\run + {runs}]
    mov [\end], \value
    add \end, 32
    mov gs:[{log_end}], \end
    // `Lane::peek` relies on this order: first = 0, the version, the other fields, first.
    mov qword ptr gs:[\run + {runs} + 8], 0
    mov gs:[\run + {runs} + 28], \end32
    .if \for_loop
        mov \value, gs:[{new_stride}]
        mov gs:[\run + {runs} + 16], \value
        mov gs:[\run + {runs}], \address
    .else
        // After a run of one access, guess that the distance from it will repeat.
        sub \value, \first
        cmp \value, [\end - 16]
        mov \value, \address
        not \first
        lea \value, [\value + \first + 1]
        cmovne \value, [\end - 16]
        inc \first
        cmovz \value, \first
        mov gs:[\run + {runs} + 16], \value
        add \value, \address
        mov gs:[\run + {runs}], \value
    .endif
    mov \value32, gs:[{path}]
    mov gs:[\run + {runs} + 24], \value32
    mov gs:[\run + {runs} + 8], \address
    movzx \run32, word ptr gs:[{path}]
    lea \first, [rip + {known_paths}]
    cmp \value32, [\first + 4 * \run]
    // An unknown path counts as a full log, so that one branch serves both.
    cmovne \end, gs:[{log_limit}]
    cmp \end, gs:[{log_limit}]
    RESTORE \first, \value, \end, \run
    jae mpiscope_attend
    ret 136
    .cfi_endproc
.endm

// One for each register that may hold the address, in the order of their numbers.
.macro NEW_RUNS name, for_loop
    .p2align 8
    ROUTINE \name
    .irp address, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi
        NEW_RUN \for_loop, \address, r8, r8d, r9, r9d, r10, r10d, r11
        .p2align 8
    .endr
    .irp address, r8, r9, r10, r11, r12, r13, r14, r15
        NEW_RUN \for_loop, \address, rax, eax, rcx, ecx, rdx, edx, rsi
        .p2align 8
    .endr
    .org mpiscope_\name + 16 * {variant_bytes}
.endm

NEW_RUNS miss, 0
NEW_RUNS open, 1

// Sets the lane's target to what runs for the address in the argument.
.macro LOOK_UP name, keeps_flags
    ROUTINE \name
    BEGIN_FRAME
    .if \keeps_flags
        SAVE rax
        FLAGS_TO_AX
    .endif
    SAVE rcx, rdx, rsi
    mov rcx, [rsp + 32 + 8 * \keeps_flags]
    mov rdx, [rip + {destinations}]
    imul rsi, rcx, {hash_factor}
    shr rsi, {hash_shift}
2:  and rsi, [rdx]
    cmp rcx, [rdx + rsi + 16]
    jne 4f
    mov rcx, [rdx + rsi + 24]
    jrcxz 5f
    mov gs:[{target}], rcx
    .cfi_remember_state
    RESTORE rsi, rdx, rcx
    .if \keeps_flags
        FLAGS_FROM_AX
        RESTORE rax
    .endif
    ret 136
    .cfi_restore_state
    .cfi_def_cfa_offset 168 + 8 * \keeps_flags
4:  add rsi, 16
    cmp qword ptr [rdx + rsi], 0
    jne 2b
5:  RESTORE rsi, rdx, rcx
    .if \keeps_flags
        FLAGS_FROM_AX
        RESTORE rax
    .endif
    jmp mpiscope_find
    .cfi_endproc
.endm

LOOK_UP look_up_call, 0
LOOK_UP look_up_jump, 1

// Calls a function of `callbacks` on the lane's stack, and changes nothing.
.macro CALLBACK name, function, keeping_vectors
    ROUTINE \name
    BEGIN_FRAME
    SAVE rbp
    .cfi_offset rbp, -152
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        push \register
    .endr
    FLAGS_TO_AX
    push rax
    // The host may have run a copy, and be on that stack already.
    mov rax, gs:[{base}]
    mov rcx, rax
    sub rcx, rsp
    cmp rcx, {stack_bytes}
    cmovae rsp, rax
    mov rdi, rbp
    lea rsi, [rip + \function]
    call \keeping_vectors
    lea rsp, [rbp - 80]
    pop rax
    FLAGS_FROM_AX
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp
        pop \register
    .endr
    .cfi_def_cfa rsp, 144
    .cfi_same_value rbp
    ret 136
    .cfi_endproc
.endm

CALLBACK attend, {attend}, mpiscope_with_used_vectors
CALLBACK synchronise, {synchronise}, mpiscope_with_used_vectors
// What follows these has not been seen yet, and may use any register.
CALLBACK find, {find}, mpiscope_with_all_vectors
CALLBACK find_return, {find_return}, mpiscope_with_all_vectors
CALLBACK link, {link}, mpiscope_with_all_vectors

.popsection
