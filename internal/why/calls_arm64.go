package why

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

func addOlderCalls(map[uint32][]operand) {}
