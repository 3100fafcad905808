package gateway

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

// A program that knows no proxy looks a name up and connects. The gateway
// answers with a loopback address that stands for the name, and listens there.
// Each connection is then judged as one through the proxy is.

const (
	maxStandIns = 1000
	maxQuery    = 1232
	// ResolvConf is the job's /etc/resolv.conf.
	ResolvConf = "nameserver 127.0.0.1\n"
)

var (
	loopback     = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	firstStandIn = netip.AddrFrom4([4]byte{127, 64, 0, 1})
)

// usualPorts stand for "any port". A job cannot listen below 1024, so ours is never in its way.
var usualPorts = []uint16{21, 22, 25, 80, 389, 443, 465, 587, 636, 873, 993}

// HostsFile returns the job's /etc/hosts: the names that the host's gives to its
// loopback, but for those that are allowed and so must be asked for.
func (p Policy) HostsFile(hosts, machine string) string {
	rules, _ := parseEntries(p.Hosts) // Check tells of a bad one
	own := []string{"localhost", machine}
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(strings.ToLower(line)); len(words) > 1 && slices.Contains([]string{"127.0.0.1", "127.0.1.1"}, words[0]) {
			own = append(own, words[1:]...)
		}
	}
	file := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	slices.Sort(own)
	for _, name := range slices.Compact(own) {
		if name != "localhost" && name != "" && !slices.ContainsFunc(rules, func(r rule) bool { return r.names(strings.ToLower(name)) }) {
			file += "127.0.0.1 " + name + "\n"
		}
	}
	return file
}

// serveDNS gives up where the host does not let us take a low port in the
// sandbox. Names then fail to resolve, and the proxy still works.
func (g *Gateway) serveDNS() {
	socket, err := g.inside.ListenPacket(netip.AddrPortFrom(loopback, 53))
	if err != nil {
		return
	}
	context.AfterFunc(g.ctx, func() { socket.Close() })
	go func() {
		for {
			query := make([]byte, maxQuery)
			n, client, err := socket.ReadFrom(query)
			if err != nil || g.connections.Acquire(g.ctx, 1) != nil {
				return
			}
			go func() {
				defer g.connections.Release(1)
				if reply, err := g.answerQuery(query[:n]); err == nil {
					_, _ = socket.WriteTo(reply, client) // it asks again
				}
			}()
		}
	}()
}

func (g *Gateway) answerQuery(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	head, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: head.ID, Response: true, RecursionDesired: head.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	if question.Type != dnsmessage.TypeA {
		return reply.Pack()
	}
	if addr, found := g.standIn(question.Name.String()); found {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 1}, Body: &dnsmessage.AResource{A: addr.As4()},
		}}
	} else {
		reply.RCode = dnsmessage.RCodeNameError
	}
	return reply.Pack()
}

// standIn returns the address of a name, and listens on each port that the name may have.
func (g *Gateway) standIn(untrusted string) (addr netip.Addr, found bool) {
	name, err := normalizeHost(untrusted)
	if err != nil {
		return addr, false
	}
	if strings.HasSuffix(name, ".localhost") {
		return loopback, true
	}
	ports := g.portsOf(name)
	if len(ports) == 0 {
		if strings.Contains(name, ".") { // programs try bare names by themselves
			_ = g.refuse(destination{host: name}, "")
		}
		return addr, false
	}
	if _, err := g.find(g.ctx, "https", destination{name, ports[0]}, anyAddress); err != nil {
		return addr, false
	}
	g.opening.Lock()
	defer g.opening.Unlock()
	index := slices.Index(g.standIns, name)
	if index < 0 && len(g.standIns) < maxStandIns {
		index, g.standIns = len(g.standIns), append(g.standIns, name)
	}
	if index < 0 {
		return addr, false
	}
	raw := firstStandIn.As4()
	raw[2], raw[3] = byte(index/250), byte(1+index%250)
	addr = netip.AddrFrom4(raw)
	// Where a server of the job's has the port on every address, the name would lead there.
	return addr, g.listenFor(name, addr, ports) == nil
}

// portsOf returns the ports that the job may ask for on a host.
func (g *Gateway) portsOf(host string) []uint16 {
	ports := slices.Clone(usualPorts)
	g.mu.Lock()
	for _, r := range g.rules {
		if r.port != 0 && r.names(host) {
			ports = append(ports, r.port)
		}
	}
	g.mu.Unlock()
	return slices.DeleteFunc(ports, func(port uint16) bool { return g.allowanceFor(destination{host, port}) == noAddress })
}

// listenFor leads the ports of an address in the sandbox to a host. The caller holds g.opening.
func (g *Gateway) listenFor(host string, addr netip.Addr, ports []uint16) error {
	for _, port := range ports {
		at := netip.AddrPortFrom(addr, port)
		if g.inward[at] {
			continue
		}
		listener, err := g.inside.Listen("tcp", at.String())
		if err != nil {
			return fmt.Errorf("cannot let %s in: %w", at, err)
		}
		g.inward[at] = true
		g.forward(listener, func() (net.Conn, error) { return g.open(g.ctx, destination{host, port}) })
	}
	return nil
}

// letAddressesIn gives the sandbox each IPv4 address that is allowed as such. It
// stays silent where that fails, as serveDNS does. The loopback is the job's own.
func (g *Gateway) letAddressesIn(rules []rule) {
	for _, r := range rules {
		if addr, err := netip.ParseAddr(r.host); err == nil && addr.Is4() && addr.IsGlobalUnicast() && g.inside.AddAddress(addr) == nil {
			_ = g.listenFor(r.host, addr, g.portsOf(r.host))
		}
	}
}

// ownAddress returns where the job itself would serve d, if d names the sandbox.
func ownAddress(d destination) (addr netip.Addr, own bool) {
	machine, _ := os.Hostname()
	if d.host == strings.ToLower(machine) || strings.HasSuffix("."+d.host, ".localhost") {
		return netip.IPv4Unspecified(), true
	}
	addr, err := netip.ParseAddr(d.host)
	return addr, err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}
