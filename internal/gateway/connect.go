package gateway

import (
	"fmt"
	"io"
	"net"
)

// Connect joins in and out to HOST:PORT through the gateway at that address,
// as ssh expects of a ProxyCommand. It runs inside the sandbox.
func Connect(gateway, hostPort string, in io.Reader, out io.Writer) error {
	d, err := parseDestination(hostPort)
	if err != nil {
		return err
	}
	conn, err := net.Dial("tcp", gateway)
	if err != nil {
		return fmt.Errorf("cannot reach the gateway: %w", err)
	}
	defer conn.Close()
	if err := requestTunnel(conn, d, nil); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, in) // a failure shows as the end of the other direction
		closeWrite(conn)
	}()
	_, err = io.Copy(out, conn)
	return err
}
