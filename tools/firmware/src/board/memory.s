@ The run-time routines that copy and clear memory. The toolchain's own are unrolled for long
@ blocks and take 1.4 kB; here blocks are short.

.syntax unified
.section .text.memory
.macro routine name
    .global \name
    .thumb_func
\name:
.endm

@ (to, from, bytes), both aligned to words
routine __aeabi_memcpy8
routine __aeabi_memcpy4
    cmp r2, #4
    blo 1f
    ldm r1!, {r3}
    stm r0!, {r3}
    subs r2, #4
    b __aeabi_memcpy4

@ (to, from, bytes)
routine __aeabi_memcpy
1:  subs r2, #1
    blo 2f
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    b 1b

@ (to, bytes), aligned to words
routine __aeabi_memclr8
routine __aeabi_memclr4
    movs r3, #0
3:  cmp r1, #4
    blo 4f
    stm r0!, {r3}
    subs r1, #4
    b 3b
4:  subs r1, #1
    blo 2f
    strb r3, [r0, r1]
    b 4b
2:  bx lr
