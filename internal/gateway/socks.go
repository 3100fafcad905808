package gateway

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"
)

// The numbers of RFC 1928.
const (
	socksVersion = 5
	socksNoAuth  = 0
	socksNoWay   = 0xff
	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4
)

// socksStatus is a reply's code. As an error, it is the one to send.
type socksStatus byte

const (
	socksGranted     socksStatus = 0
	socksFailed      socksStatus = 1
	socksNotAllowed  socksStatus = 2
	socksUnreachable socksStatus = 4
	socksRefused     socksStatus = 5
	socksBadCommand  socksStatus = 7
	socksBadAddress  socksStatus = 8
)

func (s socksStatus) Error() string { return "SOCKS status " + strconv.Itoa(int(s)) }

func (s socksStatus) send(w io.Writer) error {
	_, err := w.Write([]byte{socksVersion, byte(s), 0, socksIPv4, 0, 0, 0, 0, 0, 0})
	return err
}

// serveSOCKS serves a client whose version byte has been read.
func (g *Gateway) serveSOCKS(client net.Conn) {
	d, err := readSOCKS(client)
	if status, ok := errors.AsType[socksStatus](err); ok {
		_ = status.send(client) // the connection ends either way
	}
	if err != nil || client.SetDeadline(time.Time{}) != nil {
		return
	}
	server, err := g.open(g.ctx, d)
	if err != nil {
		_ = socksStatusOf(err).send(client)
		return
	}
	defer server.Close()
	if socksGranted.send(client) == nil {
		g.tunnel(client, server)
	}
}

func socksStatusOf(err error) socksStatus {
	if _, refused := errors.AsType[*refusal](err); refused {
		return socksNotAllowed
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return socksRefused
	}
	return socksUnreachable
}

// readSOCKS agrees on no authentication and reads a request, and no byte more.
func readSOCKS(client io.ReadWriter) (destination, error) {
	methods, err := readCounted(client)
	if err != nil {
		return destination{}, err
	}
	if !bytes.Contains(methods, []byte{socksNoAuth}) {
		_, err := client.Write([]byte{socksVersion, socksNoWay})
		return destination{}, errors.Join(errors.New("the client insists on authentication"), err)
	}
	if _, err := client.Write([]byte{socksVersion, socksNoAuth}); err != nil {
		return destination{}, err
	}
	var request struct{ Version, Command, _, AddressType byte }
	if err := binary.Read(client, binary.BigEndian, &request); err != nil {
		return destination{}, err
	}
	var d destination
	if d.host, err = readSOCKSHost(client, request.AddressType); err != nil {
		return destination{}, err
	}
	if err := binary.Read(client, binary.BigEndian, &d.port); err != nil {
		return destination{}, err
	}
	if request.Command != socksConnect {
		return destination{}, socksBadCommand
	}
	if d.host, err = normalizeHost(d.host); err != nil || request.Version != socksVersion || d.port == 0 {
		return destination{}, socksFailed
	}
	return d, nil
}

func readSOCKSHost(r io.Reader, addressType byte) (string, error) {
	size := net.IPv6len
	switch addressType {
	case socksName:
		name, err := readCounted(r)
		return string(name), err
	case socksIPv4:
		size = net.IPv4len
	case socksIPv6:
	default:
		return "", socksBadAddress
	}
	raw, err := readBytes(r, size)
	addr, _ := netip.AddrFromSlice(raw)
	return addr.String(), err
}

// readCounted reads a length byte and that many more.
func readCounted(r io.Reader) ([]byte, error) {
	count, err := readBytes(r, 1)
	if err != nil {
		return nil, err
	}
	return readBytes(r, int(count[0]))
}

func readBytes(r io.Reader, n int) ([]byte, error) {
	data := make([]byte, n)
	_, err := io.ReadFull(r, data)
	return data, err
}
