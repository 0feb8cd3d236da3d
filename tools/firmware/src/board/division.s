@ The run-time routine that divides 64-bit numbers, one bit at a time. The toolchain's own takes
@ 900 bytes, and only the spelling of long integers calls it.

.syntax unified
.section .text.division

@ Divides r1:r0 by r3:r2. The quotient comes back in r1:r0, and the remainder in r3:r2.
.global __aeabi_uldivmod
.thumb_func
__aeabi_uldivmod:
    push {r4, r5, r6, lr}
    movs r4, #0
    movs r5, #0
    movs r6, #64
    @ Shift the next bit of the dividend into the remainder, r5:r4.
1:  adds r0, r0, r0
    adcs r1, r1
    adcs r4, r4
    adcs r5, r5
    bcs 3f
    cmp r5, r3
    bne 2f
    cmp r4, r2
2:  blo 4f
3:  subs r4, r4, r2
    sbcs r5, r3
    adds r0, #1
4:  subs r6, #1
    bne 1b
    movs r2, r4
    movs r3, r5
    pop {r4, r5, r6, pc}
