#include "textflag.h"

// See entry_amd64.s.
GLOBL noGoroutine<>(SB), NOPTR, $512

TEXT ·entry(SB), NOSPLIT|NOFRAME, $0
	MOVD (RSP), R0
	MOVD RSP, R1
	ADD R0<<3, R1
	MOVD 16(R1), R0
	MOVD $noGoroutine<>(SB), g
	MOVD ·early(SB), R26
	MOVD (R26), R1
	SUB $32, RSP
	CALL (R1)
	ADD $32, RSP
	JMP _rt0_arm64_linux(SB)

DATA ·wake+0(SB)/8, $handler<>(SB)
DATA ·wake+8(SB)/8, $0x18000000 // SA_RESTART|SA_ONSTACK
GLOBL ·wake(SB), NOPTR, $32

DATA one<>(SB)/8, $1
GLOBL one<>(SB), RODATA|NOPTR, $8

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·wakeFD(SB), R0
	MOVD $one<>(SB), R1
	MOVD $8, R2
	MOVD $64, R8 // write
	SVC
	RET
