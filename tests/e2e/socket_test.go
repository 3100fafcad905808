package e2e

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"sylph-sbx/tests/harness"
)

func connectProgram() {
	_, err := net.Dial(os.Args[1], os.Args[2])
	fmt.Println("connected:", err == nil)
}

func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestNetNoneReachesNothing(t *testing.T) {
	e := harness.New(t)
	connect, server := e.Install("connect"), listen(t, "tcp", "127.0.0.1:0")
	e.Sbx(connect, "tcp", server).Prints("connected: true")
	e.Sbx("--net", "none", connect, "tcp", server).Prints("connected: false")
}

func TestAbstractSocketsOfTheHostAreOutOfReach(t *testing.T) {
	e := harness.New(t)
	connect, server := e.Install("connect"), listen(t, "unix", "@"+rand.Text())
	e.Run(connect, "unix", server).Prints("connected: true")
	e.Sbx("--net", "none", connect, "unix", server).Prints("connected: false")

	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno == 0 && abi >= 6 {
		e.Sbx(connect, "unix", server).Prints("connected: false")
	} else {
		e.Sbx("doctor").Prints("abstract")
	}
}
