package notify

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"
	"github.com/godbus/dbus/v5"

	"sylph-sbx/internal/config"
)

const hostile = "\x1b]0;title\a\x1b[2J<!channel> & $(touch x)\nmore"

func send(t *testing.T, m Message, values ...config.Secret) []error {
	t.Helper()
	targets, err := Parse(values)
	if err != nil {
		t.Fatal(err)
	}
	return Send(t.Context(), targets, m)
}

func TestParse(t *testing.T) {
	got, err := Parse([]config.Secret{" terminal, ,slack:https://h.example/a,command:echo a,b", "system,", "terminal"})
	want := []Target{{"terminal", ""}, {"slack", "https://h.example/a"}, {"command", "echo a,b"}, {"system", ""}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for value, want := range map[config.Secret]string{
		"slak:https://h.example/SECRET": `did you mean "slack"`,
		"https://h.example/SECRET":      "unknown target",
		"slack:h.example/SECRET":        "no URL",
		"slack":                         "no URL",
		"slack:@/absent":                "/absent",
		"command: ":                     "names no command",
		"system:x":                      "takes no value",
	} {
		err := Check([]config.Secret{value}, "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %q", string(value), err, want)
		}
	}
}

func TestSlackRetriesAndEscapes(t *testing.T) {
	statuses := []int{429, 503, 200}
	var texts []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&body)
		texts = append(texts, body.Text)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(statuses[len(texts)-1])
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "webhook")
	if err := os.WriteFile(file, []byte("\ufeff"+server.URL+"\r\n\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	errs := send(t, Message{Text: hostile}, config.Secret("slack:@"+file))
	if want := "&lt;!channel&gt; &amp; $(touch x) more"; len(errs) != 0 || !slices.Equal(texts, []string{want, want, want}) {
		t.Errorf("got %q, %v", texts, errs)
	}
}

func TestSlackIsGivenNothingToFetch(t *testing.T) {
	var posted []byte
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted, _ = io.ReadAll(r.Body) }))
	defer server.Close()
	errs := send(t, Message{Text: "see https://example.org/a.png"}, config.Secret("slack:"+server.URL))
	if want := `{"text":"see https[:]//example.org/a.png","unfurl_links":false,"unfurl_media":false}`; len(errs) != 0 || string(posted) != want {
		t.Errorf("got %s, %v", posted, errs)
	}
}

func TestFailuresStopNoOtherTargetAndHideTheWebhook(t *testing.T) {
	var posts atomic.Int32
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		posts.Add(1)
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintln(w, "no_service")
	}))
	defer refusing.Close()
	dropping := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dropping.Close()
	t.Chdir(t.TempDir())
	errs := send(t, Message{Session: "fix", Text: hostile, ExitCode: "3"},
		config.Secret("slack:"+refusing.URL+"/SECRET,slack:"+dropping.URL+"/SECRET,terminal"),
		"command:echo broken >&2; exit 7",
		`command:echo "$SYLPH_SESSION $BERTH_CONTAINER $SYLPH_EXIT_CODE $BERTH_MESSAGE" >out; cat /proc/$$/cmdline >argv # SECRET`)
	report := fmt.Sprint(errs)
	if len(errs) != 4 || posts.Load() != 1 || strings.Contains(report, "SECRET") || !strings.Contains(report, "7: broken") ||
		!strings.Contains(report, "404 Not Found: no_service") {
		t.Errorf("after %d posts: %s", posts.Load(), report)
	}
	if out, _ := os.ReadFile("out"); string(out) != "fix fix 3 <!channel> & $(touch x) more\n" {
		t.Errorf("the command saw %q", out)
	}
	if argv, _ := os.ReadFile("argv"); len(argv) == 0 || strings.Contains(string(argv), "SECRET") {
		t.Errorf("its command line is %q", argv)
	}
}

func TestCommandEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	errs := Send(ctx, []Target{{"command", "echo started; sleep 600"}}, Message{Terminal: cancelOnWrite(cancel)})
	if !strings.Contains(fmt.Sprint(errs), "time limit") {
		t.Errorf("got %v", errs)
	}
}

type cancelOnWrite func()

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestTerminalByName(t *testing.T) {
	screen, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	defer tty.Close()
	if errs := send(t, Message{Text: hostile, TTY: tty.Name()}, "terminal"); len(errs) != 0 {
		t.Fatal(errs)
	}
	shown, _ := bufio.NewReader(screen).ReadString(')')
	if !strings.HasSuffix(shown, "\asylph-sbx: <!channel> & $(touch x)") {
		t.Errorf("shown: %q", shown)
	}
}

type desktop chan string

func (d desktop) Notify(_ string, _ uint32, _, summary, body string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	d <- summary + "|" + body
	return 1, nil
}

// plainDesktop shows a body as it is.
type plainDesktop struct{ desktop }

func (plainDesktop) GetCapabilities() ([]string, *dbus.Error) { return []string{"body"}, nil }

func TestDesktop(t *testing.T) {
	address := "unix:path=" + filepath.Join(t.TempDir(), "bus")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	if errs := send(t, Message{}, "system"); !strings.Contains(fmt.Sprint(errs), "no desktop") {
		t.Errorf("without a bus: %v", errs)
	}
	daemon := exec.CommandContext(t.Context(), "dbus-daemon", "--session", "--print-address", "--address="+address)
	ready, _ := daemon.StdoutPipe()
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = daemon.Wait() })
	_, _ = bufio.NewReader(ready).ReadString('\n')
	bus, err := dbus.Connect(address)
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	shown := make(desktop, 1)
	_ = bus.Export(shown, "/org/freedesktop/Notifications", "org.freedesktop.Notifications")
	_, _ = bus.RequestName("org.freedesktop.Notifications", 0)
	if errs := send(t, Message{Session: "fix", Text: hostile}, "system"); len(errs) != 0 {
		t.Fatal(errs)
	}
	if got := <-shown; got != "sylph-sbx: fix|&lt;!channel&gt; &amp; $(touch x) more" {
		t.Errorf("shown: %q", got)
	}
	_ = bus.Export(plainDesktop{shown}, "/org/freedesktop/Notifications", "org.freedesktop.Notifications")
	send(t, Message{Session: "fix", Text: "a && b"}, "system")
	if got := <-shown; got != "sylph-sbx: fix|a && b" {
		t.Errorf("shown without markup: %q", got)
	}
}
