# Functions that compilers seldom write. Most have no FDE.
    .intel_syntax noprefix
    .text
.macro FUNCTION name
    .globl \name
    .type \name, @function
\name:
.endm

FUNCTION counted_loop
    endbr64
    xor eax, eax
    mov rcx, rdi
    jrcxz 2f
1:  add rax, rcx
    loop 1b
2:  bnd ret

FUNCTION system_call
    mov eax, 39
    syscall
    ret

# The flags, a register that callees may change, and the red zone all live across an indirect jump.
FUNCTION live_across_jump
    mov [rsp - 128], rdi
    lea r11, [rdi + 5]
    lea rdx, [rip + 1f]
    cmp rdi, 3
    notrack jmp rdx
1:  setb byte ptr [rip + bytes]
    mov ah, [rip + bytes]
    adc r11, [rsp - 128]
    movzx eax, ah
    add rax, r11
    ret

FUNCTION past_a_prefix
    mov qword ptr [rip + bytes], 0
    lea rdx, [rip + bytes]
    test edi, 1
    jz 1f
    lock
1:  add [rdx], rdi
    mov rax, [rdx]
    ret

FUNCTION own_address
    call 1f
1:  pop rax
    ret

FUNCTION retpoline
    lea r11, [rip + counted_loop_again]
    call 2f
1:  pause
    jmp 1b
2:  mov [rsp], r11
    ret
counted_loop_again:
    jmp counted_loop@PLT

FUNCTION direction
    std
    cld
    mov rax, rdi
    ret

# Copies rdx bytes from rsi to rdi, and then looks for the first 0 among them.
FUNCTION strings
    mov rcx, rdx
    rep movsb
    sub rdi, rdx
    mov rcx, rdx
    xor eax, eax
    repne scasb
    prefetcht0 [rdi + 64]
    clflush [rdi + 64]
    nop dword ptr [rdi + 64]
    mov rax, rcx
    ret

    .bss
bytes:
    .zero 8
    .section .note.GNU-stack, "", @progbits
