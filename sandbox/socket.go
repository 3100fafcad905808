package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"sylph-sbx/internal/pid1"
)

// The init only makes a socket. We bind it, since the owner of the sandbox's
// namespaces may take a low port or add an address there, and the init may not.

// dialMicroseconds bounds the wait for a server whose backlog is full.
const dialMicroseconds = 250_000

// withSocket makes a socket of the sandbox's network, readies it, and wraps a copy.
func withSocket[T any](s *Sandbox, at netip.AddrPort, kind int, ready func(fd int, to unix.Sockaddr) error, wrap func(*os.File) (T, error)) (none T, err error) {
	family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())})
	if at.Addr().Is4() {
		family, to = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	file, err := s.askFile(message{Header: pid1.Header{Op: pid1.Socket, A: int64(family), B: int64(kind)}}, at.String())
	if err != nil {
		return none, err
	}
	defer file.Close()
	if err := ready(int(file.Fd()), to); err != nil {
		return none, err
	}
	return wrap(file)
}

// Listen makes a listening socket inside the sandbox, for the caller to accept
// on: "unix" with a path, or "tcp" with an address of the sandbox and a port.
func (s *Sandbox) Listen(network, address string) (net.Listener, error) {
	if network == "unix" {
		file, err := s.askFile(message{Header: pid1.Header{Op: pid1.Listen}, words: []string{address}}, address)
		if err != nil {
			return nil, fmt.Errorf("listen unix %s: %w", address, err)
		}
		defer file.Close()
		return net.FileListener(file)
	}
	at, err := netip.ParseAddrPort(address)
	if err != nil || network != "tcp" {
		return nil, fmt.Errorf("cannot listen on %s %s in a sandbox", network, address)
	}
	return withSocket(s, at, unix.SOCK_STREAM, func(fd int, to unix.Sockaddr) error {
		if err := unix.Bind(fd, to); err != nil {
			return fmt.Errorf("listen tcp %s: bind: %w", address, err)
		}
		return os.NewSyscallError("listen", unix.Listen(fd, -1)) // as long a backlog as is allowed
	}, net.FileListener)
}

// ListenPacket is Listen for UDP.
func (s *Sandbox) ListenPacket(at netip.AddrPort) (net.PacketConn, error) {
	return withSocket(s, at, unix.SOCK_DGRAM, unix.Bind, net.FilePacketConn)
}

// Dial connects to a TCP port on the sandbox's loopback. It tries both, since a
// server on "localhost" may take either.
func (s *Sandbox) Dial(port uint16) (net.Conn, error) {
	conn, err := s.DialAddress(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	if err != nil {
		if conn, second := s.DialAddress(netip.AddrPortFrom(netip.IPv6Loopback(), port)); second == nil {
			return conn, nil
		}
	}
	return conn, err
}

// DialAddress connects to a TCP port as a process in the sandbox would.
func (s *Sandbox) DialAddress(at netip.AddrPort) (net.Conn, error) {
	return withSocket(s, at, unix.SOCK_STREAM, func(fd int, to unix.Sockaddr) error {
		err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Usec: dialMicroseconds})
		for again := err == nil; again; again = errors.Is(err, unix.EINTR) {
			err = unix.Connect(fd, to)
		}
		return os.NewSyscallError("connect", err)
	}, net.FileConn)
}

// AddAddress gives the loopback one more IPv4 address. It is for a sandbox with
// a network of its own.
func (s *Sandbox) AddAddress(addr netip.Addr) error {
	_, err := withSocket(s, netip.AddrPortFrom(addr, 0), unix.SOCK_DGRAM, func(fd int, _ unix.Sockaddr) error {
		alias, err := unix.NewIfreq(fmt.Sprintf("lo:%x", addr.AsSlice()))
		set := func(request uint, value []byte) {
			if err == nil {
				err = cmp.Or(alias.SetInet4Addr(value), unix.IoctlIfreq(fd, request, alias))
			}
		}
		set(unix.SIOCSIFADDR, addr.AsSlice())
		set(unix.SIOCSIFNETMASK, net.CIDRMask(32, 32))
		return err
	}, func(*os.File) (struct{}, error) { return struct{}{}, nil })
	return err
}
