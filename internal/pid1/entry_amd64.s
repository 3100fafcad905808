#include "textflag.h"

// A Go function compares its stack with a bound in its goroutine. This stands for
// one, and its zeros let every frame pass.
GLOBL noGoroutine<>(SB), NOPTR, $512

// entry gets the stack as the kernel left it: argc, argv, nil, the environment.
// It calls early through its value, which takes Go's own registers.
TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVQ (SP), AX
	MOVQ 16(SP)(AX*8), AX
	LEAQ noGoroutine<>(SB), R14
	XORPS X15, X15
	MOVQ ·early(SB), DX
	ADJSP $16
	CALL (DX)
	ADJSP $-16
	JMP _rt0_amd64_linux(SB)

DATA ·wake+0(SB)/8, $handler<>(SB)
DATA ·wake+8(SB)/8, $0x1c000000 // SA_RESTART|SA_ONSTACK|SA_RESTORER
DATA ·wake+16(SB)/8, $restorer<>(SB)
GLOBL ·wake(SB), NOPTR, $32

DATA one<>(SB)/8, $1
GLOBL one<>(SB), RODATA|NOPTR, $8

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·wakeFD(SB), DI
	LEAQ one<>(SB), SI
	MOVL $8, DX
	MOVL $1, AX // write
	SYSCALL
	RET

TEXT restorer<>(SB), NOSPLIT|NOFRAME, $0
	MOVL $15, AX // rt_sigreturn
	SYSCALL
	INT $3
