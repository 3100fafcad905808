package host

import (
	"io"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// StartDetached starts cmd to outlive this process and its terminal, and returns
// its stdin. Of our other descriptors it gets only those that cmd names.
func StartDetached(cmd *exec.Cmd) (io.WriteCloser, error) {
	// It would hold a pipe or lock that our own caller left open for hours.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return stdin, cmd.Start()
}
