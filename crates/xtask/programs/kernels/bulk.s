# 100,000 functions of 400 bytes that never run, with unwind information: a program with 40 MB of code.
    .text
    .rept 100000
    .cfi_startproc
    .fill 100, 4, 0x08488b48  # mov 8(%rax), %rcx
    ret
    .cfi_endproc
    .endr
    .section .note.GNU-stack, "", @progbits
