package agent

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/text"
)

func find(t testing.TB, name string, c config.Agent, checkouts ...string) *Agent {
	t.Helper()
	a, err := Find(name, &config.Settings{Agents: map[string]config.Agent{name: c}}, checkouts...)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func read(a *Agent, raw io.Reader) (Result, string) {
	var log strings.Builder
	output, readable := a.newOutput(func(event) {}), a.NewReadable(&log)
	_, _ = io.Copy(io.MultiWriter(output, readable), raw)
	output.Close()
	readable.Close()
	return output.Result(), log.String()
}

func TestRecordedOutput(t *testing.T) {
	for file, want := range map[string]struct {
		Result
		log string
	}{
		"claude-success": {Result{Conversation: "11111111-1111-4111-8111-111111111111", Message: "Done."},
			"Writing the file.\n> Bash echo hello > hello.txt\n  (Bash completed with no output)\nDone.\n"},
		"claude-401": {Result{Conversation: "81c3227b-2963-4699-9146-995d6f74a0cb", Message: "Failed to authenticate. API Error: 401 mock error 401",
			Failed: true, Problem: "Failed to authenticate. API Error: 401 mock error 401", Unauthorized: true}, "! retry 1: authentication_failed\n"},
		"claude-budget": {Result{Conversation: "07fc73b7-beb0-430d-ac39-b861848a937e", Message: "Writing the file.",
			Failed: true, Problem: "Reached maximum budget ($0.015)"}, "Writing the file.\n"},
		"codex-success": {Result{Conversation: "01a2ae43-b0c5-70f3-b0f6-9fad260da58e", Message: "Done."},
			"> run /bin/bash -lc 'echo hello > hello.txt'\nDone.\n"},
		"codex-401": {Result{Conversation: "01a2ae44-2254-7a30-a12f-273757b4f57d", Failed: true,
			Problem: "unexpected status 401 Unauthorized: mock error 401, url: BASE_URL/v1/responses"}, "! Reconnecting... 1/5"},
	} {
		raw, err := os.ReadFile("testdata/" + file + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		name, _, _ := strings.Cut(file, "-")
		got, log := read(find(t, name, config.Agent{}), iotest.OneByteReader(bytes.NewReader(bytes.TrimSpace(raw))))
		if got != want.Result || !strings.HasPrefix(log, want.log) {
			t.Errorf("%s: got %+v and\n%s", file, got, log)
		}
	}
}

func TestLongAndStrangeLines(t *testing.T) {
	raw := "\x1b[31mwarning\n" + `{"type":"from-the-future","message":7}` + "\n" +
		`{"type":"system","subtype":"init","session_id":"--help"}` + "\n" +
		`{"type":"user","message":{"content":[{"type":"tool_result","content":[{"text":"` + strings.Repeat(`x\n`, 2<<20) + `"}]}]}}` + "\n" +
		`{"type":"assistant","message":{"content":[{"type":"text","text":"\u001b[2Jfine"}]}}` + "\n"
	got, log := read(find(t, "claude", config.Agent{}), strings.NewReader(raw))
	if want := "warning\n  x\n  x\n  x\n  x\n  x\n  (2097152 lines in all)\nfine\n"; log != want || got != (Result{Message: "\x1b[2Jfine"}) {
		t.Errorf("got %+v and %q", got, log)
	}
}

func TestPlainOutputKeepsWholeLastLines(t *testing.T) {
	got, _ := read(find(t, "shell", config.Agent{}), strings.NewReader(strings.Repeat("a line\n", 700_000)+"last\n"))
	if !strings.HasPrefix(got.Message, "a line\n") || !strings.HasSuffix(got.Message, "\nlast") || len(got.Message) > MaxMessage || !got.Cut {
		t.Errorf("got %d bytes: %.20q", len(got.Message), got.Message)
	}
}

func FuzzOutput(f *testing.F) {
	for _, file := range []string{"claude-success", "claude-sigint", "codex-success", "codex-401"} {
		raw, _ := os.ReadFile("testdata/" + file + ".jsonl")
		for line := range bytes.Lines(raw) {
			if len(line) < 1000 { // the fuzzer would spend its time on shortening the others
				f.Add(line)
			}
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, name := range []string{"claude", "codex", "shell"} {
			got, log := read(find(t, name, config.Agent{}), bytes.NewReader(raw))
			if log != text.Plain(log) || strings.HasPrefix(got.Conversation, "-") {
				t.Errorf("%s: got %+v and %q", name, got, log)
			}
		}
	})
}
