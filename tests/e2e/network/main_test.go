// Package network tests the gateway through the built binary. Every server is
// the test's own, on loopback.
package network

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

func TestMain(m *testing.M) {
	harness.Program("serve", func() { panic(http.ListenAndServe("127.0.0.1:8000", http.HandlerFunc(hello))) })
	harness.Program("download", download)
	harness.Main(m)
}

// lanHost is a loopback address that is not in the job's NO_PROXY, so it plays
// a host on the LAN.
const lanHost = "127.0.0.2"

func hello(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }

func listen(t testing.TB, host string) net.Listener {
	listener := assert.Must(net.Listen("tcp", host+":0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

// serve returns the HOST:PORT of a web server.
func serve(t testing.TB, host string, handler http.HandlerFunc) string {
	listener := listen(t, host)
	go http.Serve(listener, handler) //nolint:errcheck // it ends with the listener
	return listener.Addr().String()
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func freePort(t testing.TB) string {
	listener := listen(t, "127.0.0.1")
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// site is a name that only the proxy of serveSite knows.
const site = "site.test"

// serveSite puts https://site.test behind a proxy that it makes the host's own.
// It returns the file of the certificate of both, which lies in the project.
func serveSite(t *testing.T, e *harness.Env, proxyScheme string, handler http.HandlerFunc) string {
	key := assert.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{DNSNames: []string{site}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName, template.IPAddresses = site, []net.IP{net.IPv4(127, 0, 0, 1)}
	certificate := assert.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != site+":443" || r.Header.Get("Proxy-Authorization") != "Basic bWU6cHJveHktcHc=" {
			w.Header().Set("Proxy-Authenticate", `Basic realm="proxy"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		backend := assert.Must(net.Dial("tcp", server.Listener.Addr().String()))
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(backend, client); backend.Close() }()
		_, _ = io.Copy(client, backend)
	}))
	proxy.Config.ErrorLog = server.Config.ErrorLog
	if proxyScheme == "https" {
		proxy.Listener = tls.NewListener(proxy.Listener, server.TLS) // which offers HTTP/2, as proxies do
	}
	proxy.Start()
	t.Cleanup(proxy.Close)
	e.Setenv("HTTPS_PROXY", proxyScheme+"://me:proxy-pw@"+proxy.Listener.Addr().String())
	return e.Write("site.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
}

// sh runs a script in a sandbox with those flags.
func sh(e *harness.Env, script string, flags ...string) harness.Result {
	return e.Sbx(append(flags, "--", "sh", "-ec", script)...)
}
