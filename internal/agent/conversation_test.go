package agent

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

func TestInputStaysOpenWhileAMessageIsOnItsWay(t *testing.T) {
	const result = `{"type":"result","result":"done"}` + "\n"
	c := assert.Must(find(t, "claude", config.Agent{Command: []string{"cat"}}).Converse(Turn{State: t.TempDir(), Prompt: "the task"}))
	heard := make(chan string, 3)
	go func() {
		for range cap(heard) {
			heard <- (<-c.Events()).Heard
		}
	}()
	echo := func(id string) {
		fmt.Fprintf(c, `{"type":"user","isReplay":true,"uuid":%q}`+"\n", id)
		assert.Equal(t, "heard", <-heard, id)
	}
	echo("the prompt")
	first, second := NewMessage("one\n\"two\""), NewMessage("three")
	assert.Equal(t, "sent", c.Send(first, true), true)
	fmt.Fprint(c, result) // of the step that was interrupted
	echo(first.ID)
	assert.Equal(t, "sent after that", c.Send(second, false), true)
	echo(second.ID)
	fmt.Fprint(c, result)
	assert.Equal(t, "sent after the last result", c.Send(second, false), false)

	lines := bufio.NewReader(c.Stdin)
	for _, want := range []string{"the task", "interrupt", `"one\n\"two\""`, "three"} {
		assert.Contains(t, assert.Must(lines.ReadString('\n')), want)
	}
	assert.Equal(t, "the rest", string(assert.Must(io.ReadAll(lines))), "")
}

func TestATranscriptIsReadInWholeLinesAndOnlyFromItsFolder(t *testing.T) {
	state, outside := t.TempDir(), filepath.Join(t.TempDir(), "host.jsonl")
	dir := filepath.Join(state, "projects/p")
	assert.NoError(t, os.MkdirAll(dir, 0o700))
	file := assert.Must(os.Create(filepath.Join(dir, "a.jsonl")))
	defer file.Close()
	const asked = `{"type":"user","message":{"content":"hello\u001b[2J"}}` + "\n"
	fmt.Fprint(file, asked)
	transcript := find(t, "claude", config.Agent{}).Follow(state)
	assert.NoError(t, os.WriteFile(outside, []byte(asked), 0o600))
	assert.NoError(t, os.Symlink(outside, filepath.Join(dir, "link.jsonl")))
	assert.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe.jsonl"), 0o600))

	fmt.Fprint(file, asked[:20])
	assert.Equal(t, "entries before the end of the line", len(transcript.News()), 0)
	fmt.Fprintln(file, asked[20:]+`{"type":"assistant","message":{"stop_reason":"end_turn","content":[{"type":"text","text":"Hi."}]}}`)
	news := transcript.News()
	assert.Equal(t, "entries", len(news), 2)
	assert.Equal(t, "the question", news[0].Shown, "user: hello")
	assert.Equal(t, "the answer", news[1], Entry{Shown: "Hi.", Answer: "Hi.", Resting: true})
}
