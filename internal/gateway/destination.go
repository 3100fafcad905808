package gateway

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"sylph-sbx/internal/text"
)

const (
	maxHostName = 253
	maxLabel    = 63
)

// destination is where a job asks to connect. Its host has passed
// normalizeHost, so it can be compared, and shown as it is.
type destination struct {
	host string
	port uint16
}

func (d destination) String() string {
	if d.port == 0 { // a lookup
		return d.host
	}
	return net.JoinHostPort(d.host, strconv.Itoa(int(d.port)))
}

func parseDestination(hostPort string) (destination, error) {
	host, portText, err := net.SplitHostPort(hostPort)
	if err != nil {
		return destination{}, fmt.Errorf("%.80q is not HOST:PORT", hostPort)
	}
	port, err := parsePort(portText)
	if err != nil {
		return destination{}, err
	}
	host, err = normalizeHost(host)
	return destination{host, port}, err
}

func parsePort(s string) (uint16, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%.20q is not a port from 1 to 65535", s)
	}
	return uint16(port), nil
}

// normalizeHost returns the one spelling of a host name or an IP address. It
// refuses whatever a resolver or a proxy might read as another host.
func normalizeHost(untrusted string) (string, error) {
	name := strings.TrimSuffix(untrusted, ".")
	if addr, err := netip.ParseAddr(name); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	if err := checkName(name); err != nil {
		return "", fmt.Errorf("%.80q is not a host name: %w", untrusted, err)
	}
	return strings.ToLower(name), nil
}

func checkName(name string) error {
	if len(name) > maxHostName {
		return fmt.Errorf("it is longer than %d characters", maxHostName)
	}
	if strings.ContainsFunc(name, text.NotInName) {
		return errors.New("it may hold only ASCII letters, digits, dots, - and _")
	}
	var label string
	for label = range strings.SplitSeq(strings.ToLower(name), ".") {
		if label == "" || len(label) > maxLabel {
			return fmt.Errorf("each part must have 1 to %d characters", maxLabel)
		}
	}
	// libc reads 127.1, 2130706433 and 0x7f000001 as addresses.
	hex, isHex := strings.CutPrefix(label, "0x")
	if strings.Trim(label, "0123456789") == "" || isHex && strings.Trim(hex, "0123456789abcdef") == "" {
		return errors.New("write an address as four decimal numbers")
	}
	return nil
}
