package network

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sylph-sbx/tests/assert"
	"sylph-sbx/tests/harness"
)

var chunk [1 << 20]byte

func zeros(w http.ResponseWriter, r *http.Request) {
	size := assert.Must(strconv.Atoi(r.URL.Path[1:]))
	w.Header().Set("Content-Length", strconv.Itoa(size))
	for ; size > 0; size -= len(chunk) {
		if _, err := w.Write(chunk[:min(size, len(chunk))]); err != nil {
			return
		}
	}
}

// download is a program: download HOST:PORT CONNECTIONS BYTES. It opens all its
// tunnels before it uses any, then waits for the end of its input.
func download() {
	address, size := os.Args[1], assert.Must(strconv.ParseInt(os.Args[3], 10, 64))
	var tunnels []net.Conn
	for range assert.Must(strconv.Atoi(os.Args[2])) {
		conn := assert.Must(net.Dial("tcp", os.Getenv("SYLPH_GATEWAY")))
		fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
		assert.Must(http.ReadResponse(bufio.NewReader(conn), nil))
		tunnels = append(tunnels, conn)
	}
	var readers sync.WaitGroup
	for _, conn := range tunnels {
		readers.Go(func() {
			fmt.Fprintf(conn, "GET /%d HTTP/1.1\r\nHost: %s\r\n\r\n", size, address)
			assert.Must(io.CopyN(io.Discard, assert.Must(http.ReadResponse(bufio.NewReader(conn), nil)).Body, size))
		})
	}
	readers.Wait()
	fmt.Println("downloaded")
	assert.Must(io.ReadAll(os.Stdin))
}

// supervisorPeak downloads, and returns the most MiB that the supervisor held.
func supervisorPeak(t testing.TB, connections, size int) float64 {
	e, address := harness.New(t), serve(t, lanHost, zeros)
	return peakAt(e, "downloaded", "--allow-host", address, "--", e.Install("download"), address, strconv.Itoa(connections), strconv.Itoa(size))
}

// peakAt runs a job that prints a text and then reads its input to the end.
func peakAt(e *harness.Env, printed string, args ...string) float64 {
	cmd := e.Command("sylph-sbx", args...)
	input := assert.Must(cmd.StdinPipe())
	job := e.Start(cmd).Await(printed)
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(e.Read(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))
	input.Close()
	job.Wait().OK()
	return assert.Must(strconv.ParseFloat(peak[1], 64)) / 1024
}

func TestManyConnectionsAtOnce(t *testing.T) {
	t.Parallel()
	if peak := supervisorPeak(t, 500, 64<<10); peak > 60 {
		t.Errorf("the supervisor held %.0f MiB", peak)
	}
}

func BenchmarkSupervisorMemory(b *testing.B) {
	for _, connections := range []int{1, 500} {
		b.Run(fmt.Sprint(connections, " connections"), func(b *testing.B) {
			var peak float64
			for b.Loop() {
				peak = max(peak, supervisorPeak(b, connections, 1<<30/connections))
			}
			b.ReportMetric(peak, "peak-MiB")
		})
	}
}

// BenchmarkDownload takes 1 GiB with curl, in turn directly and through CONNECT.
func BenchmarkDownload(b *testing.B) {
	e, address := harness.New(b), serve(b, lanHost, zeros)
	curl := fmt.Sprintf("curl -sf --proxytunnel -o /dev/null -w %%{time_total} http://%s/%d", address, 1<<30)
	seconds := func(r harness.Result) float64 { return assert.Must(strconv.ParseFloat(r.OK().Stdout, 64)) }
	var direct, tunnelled float64
	for b.Loop() {
		direct += seconds(e.Run("sh", "-c", curl))
		tunnelled += seconds(sh(e, curl, "--allow-host", address, "--cpus", strconv.Itoa(runtime.NumCPU())))
	}
	b.ReportMetric(float64(b.N)*1024/tunnelled, "MiB/s")
	b.ReportMetric(direct/tunnelled, "x-direct")
}

// BenchmarkGatewayStart compares a job with a gateway to one with no network.
// Both pay for a network namespace.
func BenchmarkGatewayStart(b *testing.B) {
	e := harness.New(b)
	took := func(flags string) time.Duration {
		began := time.Now()
		e.Sbx(strings.Fields(flags + " -- true")...).OK()
		return time.Since(began)
	}
	var added []time.Duration
	for b.Loop() {
		added = append(added, took("--net public")-took("--net none"))
	}
	slices.Sort(added)
	b.ReportMetric(added[len(added)/2].Seconds()*1000, "median-ms-added")
}

// BenchmarkPushMemory streams a push of 1 GiB past its rules.
func BenchmarkPushMemory(b *testing.B) {
	e := harness.New(b)
	address := serve(b, lanHost, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "pushed", assert.Must(io.Copy(io.Discard, r.Body))>>20, "MiB")
	})
	e.Config("[credentials.forge]\nurl = 'http://%s'\nfile = %q\npush = ['refs/heads/a']\n", address, e.Write("~/token", token))
	const push = `(printf '0062%040d %040d refs/heads/a0000' 0 1; head -c 1G /dev/zero) | curl -sS -X POST -T - -H "Token: $SYLPH_FORGE_TOKEN" \
		-H 'Content-Type: application/x-git-receive-pack-request' "$SYLPH_FORGE_URL/app/git-receive-pack"; cat`
	var peak float64
	for b.Loop() {
		peak = max(peak, peakAt(e, "pushed 1024 MiB", "--net", "none", "--credential", "forge", "--", "sh", "-c", push))
	}
	b.ReportMetric(peak, "peak-MiB")
}
