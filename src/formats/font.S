/* font.S: links the TrueType file FONT, which the Makefile finds on the system, into the binary. */
    .section .rodata
    .globl canvas_font
canvas_font:
    .incbin FONT
    .section .note.GNU-stack, "", %progbits
