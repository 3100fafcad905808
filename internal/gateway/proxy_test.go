package gateway

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

func hello(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "hello from ", r.Host) }

const innerGet = "GET / HTTP/1.0\r\nHost: inner\r\n\r\n"

// protocols holds what a client of each protocol sends to get a page, byte for byte.
func protocols(host string, port int) map[string]string {
	hostPort := host + ":" + strconv.Itoa(port)
	return map[string]string{
		"HTTP":    "GET http://" + hostPort + "/ HTTP/1.0\r\n\r\n",
		"CONNECT": "CONNECT " + hostPort + " HTTP/1.1\r\nHost: example.org\r\n\r\n" + innerGet,
		"SOCKS":   "\x05\x01\x00\x05\x01\x00\x03" + string([]byte{byte(len(host))}) + host + string([]byte{byte(port >> 8), byte(port)}) + innerGet,
	}
}

// exchange returns all that comes back, also if the gateway hangs up on unread input.
func exchange(t *testing.T, g *Gateway, request string) string {
	conn := dial(t, g)
	_, _ = io.WriteString(conn, request)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func TestEveryProtocolObeysOneList(t *testing.T) {
	for _, c := range []struct {
		host    string
		port    int
		reached bool
	}{
		{"example.org", 80, true}, {"EXAMPLE.org.", 443, true},
		{"example.org", 8080, false}, {"other.test", 80, false}, {"OTHER.test.", 80, false},
		{"other.test\x00.example.org", 80, false}, {"example.org\x00.other.test", 80, false},
	} {
		for name, request := range protocols(c.host, c.port) {
			w := webWorld(t, hello)
			reply := exchange(t, w.start(t, allowlist("example.org", "*.example.org"), Options{}), request)
			what := fmt.Sprintf("%s to %q:%d", name, c.host, c.port)
			assert.Equal(t, what, strings.Contains(reply, "hello from"), c.reached)
			if c.reached {
				assert.Equal(t, what+" dialled", w.seen(&w.dialled), fmt.Sprint(publicIP, ":", c.port))
				assert.Equal(t, what+" looked up", w.seen(&w.looked), "example.org")
			} else {
				assert.Equal(t, what+" traffic", w.seen(&w.dialled)+w.seen(&w.looked), "")
			}
		}
	}
}

func TestHostHeaderCannotNameAnotherSite(t *testing.T) {
	g := webWorld(t, hello).start(t, allowlist("example.org"), Options{})
	assert.Contains(t, exchange(t, g, "GET http://Example.org./ HTTP/1.0\r\nHost: other.test\r\n\r\n"), "hello from example.org")
}

func TestRefusalExplainsItselfUntilAllowed(t *testing.T) {
	told := make(chan string, 9)
	g := webWorld(t, hello).start(t, allowlist(), Options{Refused: func(entry string) { told <- entry }})
	requests := protocols("example.org", 8080)
	advice := "example.org:8080 is not on the allowlist; allow it with --allow-host example.org:8080"
	assert.Contains(t, exchange(t, g, requests["HTTP"]), " 403 ", advice)
	assert.Contains(t, exchange(t, g, requests["CONNECT"]), "403 sylph-sbx: "+advice+"\r\n")
	assert.Contains(t, exchange(t, g, requests["SOCKS"]), "\x05\x00\x05\x02")
	assert.Equal(t, "callbacks", len(told), 1)

	if err := g.Allow(<-told); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, exchange(t, g, requests["HTTP"]), "hello from")
	assert.Equal(t, "report", fmt.Sprint(g.Report()), "{[example.org:8080] [example.org:8080]}")
}

func TestRefusalsLine(t *testing.T) {
	assert.Equal(t, "none", Report{}.Refusals(), "")
	assert.Contains(t, Report{Refused: strings.Fields("a b c d e f g")}.Refusals(), "a, b, c, d, e and 2 more;")
}

func TestNoProxyOnASharedNetwork(t *testing.T) {
	w := webWorld(t, hello)
	g := w.start(t, Policy{Mode: config.NetHost, Hosts: []string{"example.org"}}, Options{Model: &Model{Upstream: "http://example.org"}})
	for name, request := range protocols("example.org", 80) {
		assert.Equal(t, name, strings.Contains(exchange(t, g, request), "hello"), false)
	}
	assert.Equal(t, "dialled", w.seen(&w.dialled), "")
	assert.Contains(t, g.Allow("example.org").Error(), "--net host")
}

func TestUpstreamFailureGivesItsCause(t *testing.T) {
	w := tcpWorld(t, func(*net.TCPConn) {})
	g := w.start(t, Policy{Mode: config.NetPublic}, Options{})
	for _, name := range []string{"HTTP", "CONNECT"} {
		assert.Contains(t, exchange(t, g, protocols("gone.test", 80)[name]), " 502 ", "cannot reach gone.test:80", "no such host")
	}
	assert.Contains(t, exchange(t, g, protocols("example.org", 80)["HTTP"]), " 502 ", "cannot reach example.org:80")
	assert.Equal(t, "report", fmt.Sprint(g.Report()), "{[] []}")
}

func TestHostsOwnProxy(t *testing.T) {
	w := webWorld(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "denied.test:443" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nproxy got ", r.RequestURI, " ", r.Header.Get("Proxy-Authorization"))
		closeWrite(conn)
		_, _ = io.Copy(io.Discard, conn)
	})
	w.proxy = assert.Must(url.Parse("http://me:pw@proxy.test:3128"))
	w.names["mixed.test"] = []string{publicIP, "10.0.0.1"}
	g := w.start(t, Policy{Mode: config.NetPublic}, Options{})
	for _, request := range protocols("only-the-proxy-knows.test", 8080) {
		assert.Contains(t, exchange(t, g, request), "proxy got ", "only-the-proxy-knows.test:8080", basicAuth("me", "pw"))
	}
	assert.Equal(t, "dialled", w.seen(&w.dialled), "proxy.test:3128 proxy.test:3128 proxy.test:3128")
	assert.Contains(t, exchange(t, g, protocols("denied.test", 443)["CONNECT"]), " 502 ", "the host's proxy: 407")
	for _, host := range []string{"mixed.test", "10.0.0.1", "wiki", "app.localhost"} {
		assert.Contains(t, exchange(t, g, protocols(host, 443)["CONNECT"]), " 403 ")
	}
}

func TestHostsOwnSOCKSProxy(t *testing.T) {
	upstream := tcpWorld(t, echo).start(t, allowlist("example.org"), Options{})
	w := &world{server: upstream.address, proxy: assert.Must(url.Parse("socks5h://proxy.test"))}
	ping(t, openTunnel(t, w.start(t, allowlist("example.org"), Options{})))
	assert.Equal(t, "dialled", w.seen(&w.dialled), "proxy.test:1080")
}

func TestHalfCloseKeepsEveryByte(t *testing.T) {
	w := tcpWorld(t, func(conn *net.TCPConn) { _, _ = conn.Write(assert.Must(io.ReadAll(conn))) })
	g := w.start(t, allowlist("example.org"), Options{})
	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	var received bytes.Buffer
	if err := Connect(g.address, "example.org:443", bytes.NewReader(sent), &received); err != nil {
		t.Fatal(err)
	}
	assert.Equal(t, "echo after the end of input", bytes.Equal(received.Bytes(), sent), true)
}

func TestRepliesFlowAsTheyCome(t *testing.T) {
	finish := make(chan struct{})
	defer close(finish)
	g := webWorld(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "first\x00")
		w.(http.Flusher).Flush()
		<-finish
	}).start(t, allowlist("example.org"), Options{})
	conn := dial(t, g)
	fmt.Fprint(conn, protocols("example.org", 80)["HTTP"])
	assert.Contains(t, assert.Must(bufio.NewReader(conn).ReadString(0)), "first")
}

func ping(t testing.TB, conn net.Conn) {
	t.Helper()
	fmt.Fprint(conn, "ping")
	assert.Equal(t, "echo", string(assert.Must(readBytes(conn, 4))), "ping")
}

func TestStalledPeersHoldNobodyUp(t *testing.T) {
	g := tcpWorld(t, echo).start(t, allowlist("example.org"), Options{})
	for _, half := range []string{"", "\x05", "CONNECT exa"} {
		fmt.Fprint(dial(t, g), half)
	}
	for range maxSplices + 1 { // each writes until the buffers are full, and never reads
		conn := openTunnel(t, g)
		_ = conn.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
		_, _ = conn.Write(make([]byte, 32<<20))
	}
	ping(t, openTunnel(t, g))
}

func TestLimits(t *testing.T) {
	w := tcpWorld(t, echo)
	ended := func(conn net.Conn) {
		t.Helper()
		_, err := conn.Read(make([]byte, 1))
		assert.Equal(t, "read", err, io.EOF)
	}
	t.Run("header", func(t *testing.T) {
		g := w.start(t, allowlist("example.org"), Options{})
		assert.Contains(t, exchange(t, g, "GET http://example.org/ HTTP/1.0\r\nX: "+strings.Repeat("x", 2*maxHeaderBytes)), " 431 ")
	})
	t.Run("connections", func(t *testing.T) {
		g := w.start(t, allowlist("example.org"), Options{}, func(g *Gateway) { g.connections = semaphore.NewWeighted(1) })
		first := openTunnel(t, g)
		ended(dial(t, g))
		ping(t, first)
		first.Close()
		assert.Equal(t, "the place is free again", g.connections.Acquire(t.Context(), 1), nil)
	})
	t.Run("idle", func(t *testing.T) {
		ended(openTunnel(t, w.start(t, allowlist("example.org"), Options{}, func(g *Gateway) { g.idleLimit = time.Millisecond })))
	})
	t.Run("close", func(t *testing.T) {
		g := w.start(t, allowlist("example.org"), Options{})
		conn := openTunnel(t, g)
		ping(t, conn)
		g.Close()
		ended(conn)
	})
}

type scriptedClient struct {
	io.Reader
	io.Writer
}

func TestSOCKSRequests(t *testing.T) {
	for request, want := range map[string]string{
		"\x01\x00\x05\x01\x00\x01\x0a\x00\x00\x01\x00\x50":                           "10.0.0.1:80",
		"\x02\x02\x00\x05\x01\x00\x04" + strings.Repeat("\x00", 15) + "\x01\x01\xbb": "[::1]:443",
		"\x01\x00\x05\x03\x00\x01\x0a\x00\x00\x01\x00\x50":                           socksBadCommand.Error(),
		"\x01\x00\x05\x01\x00\x09":                                                   socksBadAddress.Error(),
		"\x01\x00\x05\x01\x00\x03\x00\x00\x50":                                       socksFailed.Error(),
		"\x01\x00\x05\x01\x00\x03\x09ab":                                             "unexpected EOF",
		"\x01\x02":                                                                   "the client insists on authentication",
	} {
		d, err := readSOCKS(scriptedClient{strings.NewReader(request), io.Discard})
		got := d.String()
		if err != nil {
			got = err.Error()
		}
		assert.Equal(t, strconv.Quote(request), got, want)
	}
}

func FuzzSOCKS(f *testing.F) {
	f.Add(protocols("Example.org.", 443)["SOCKS"][1:])
	f.Add("\x01\x00\x05\x01\x00\x01\x0a\x00\x00\x01\x00\x50")
	f.Add("\x01\x00\x05\x01\x00\x04" + strings.Repeat("\xff", 18))
	f.Fuzz(func(t *testing.T, request string) {
		input := strings.NewReader(request + "payload")
		d, err := readSOCKS(scriptedClient{input, io.Discard})
		if err != nil {
			return
		}
		if again, err := parseDestination(d.String()); again != d {
			t.Fatalf("SOCKS accepted %q, which CONNECT reads as %q: %v", d, again, err)
		}
		// Every byte that it took belongs to the request.
		taken := (request + "payload")[:int(input.Size())-input.Len()]
		if _, err := readSOCKS(scriptedClient{strings.NewReader(taken[:len(taken)-1]), io.Discard}); err == nil {
			t.Fatalf("it read past the request %q", taken)
		}
	})
}
