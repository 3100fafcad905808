package meter

import (
	"math"
	"strings"
	"testing"
)

const (
	anthropicStream = `event: message_start
data: {"type":"message_start","message":{"model":"claude-opus-5-6","usage":{"input_tokens":1000,"cache_creation_input_tokens":200,"cache_read_input_tokens":3000,"output_tokens":1}}}

data: {"type":"content_block_delta","delta":{"text":"TEXT \"usage\":{\"output_tokens\":9}"}}

data: {"type":"message_delta","usage":{"input_tokens":null,"output_tokens":50}}

data: {"type":"message_stop"}

`
	openAIStream = `data: {"type":"response.created","response":{"usage":null}}

data: {"type":"response.completed","response":{"output":[{"type":"message","text":"TEXT"}],"usage":{"input_tokens":4000,"input_tokens_details":{"cached_tokens":3000},"output_tokens":50}}}

`
	openAIUsage = `"usage":{"input_tokens":4000,"input_tokens_details":{"cached_tokens":3000},"output_tokens":50}`
)

func meter(t testing.TB, table Table, format Format, model, reply string, chunk int) Charge {
	t.Helper()
	r, err := table.NewReply(format, []byte(`{"model":"`+model+`"}`))
	if err != nil {
		t.Fatal(err)
	}
	for rest := []byte(reply); len(rest) > 0; rest = rest[min(chunk, len(rest)):] {
		_, _ = r.Write(rest[:min(chunk, len(rest))])
	}
	charge, _ := r.Charge()
	return charge
}

func expect(t *testing.T, name string, got, want Charge) {
	t.Helper()
	if math.Abs(got.USD-want.USD) < 1e-9 {
		got.USD = want.USD
	}
	if got != want {
		t.Errorf("%s: got %+v, want %+v", name, got, want)
	}
}

func TestReplies(t *testing.T) {
	// Claude Code itself reports 0.0132 USD for two such replies.
	claude := Charge{Model: "claude-opus-5-6", Tokens: Tokens{1000, 50, 3000, 200}, USD: 0.0066}
	gpt := Charge{Model: "gpt-6.2-astra", Tokens: Tokens{1000, 50, 3000, 0}, USD: 0.0112}
	for name, c := range map[string]struct {
		format Format
		reply  string
		want   Charge
	}{
		"messages, streamed": {Anthropic, anthropicStream, claude},
		"messages, CRLF":     {Anthropic, strings.ReplaceAll(anthropicStream, "\n", "\r\n"), claude},
		"messages": {Anthropic, "\n{\n" + `"type":"message","model":"claude-opus-5-6","content":[{"text":"TEXT"}],
			"usage":{"input_tokens":1000,"cache_creation_input_tokens":200,"cache_read_input_tokens":3000,"output_tokens":50}}`, claude},
		"responses, streamed": {OpenAI, openAIStream, gpt},
		"responses":           {OpenAI, `{"x":"TEXT",` + openAIUsage + "}", gpt},
		"ultrafast":           {OpenAI, `{"service_tier":"ultrafast",` + openAIUsage + "}", Charge{gpt.Model, gpt.Tokens, 6 * gpt.USD, true}},
	} {
		for _, chunk := range []int{1, 7, 1 << 20} {
			expect(t, name, meter(t, NewTable(), c.format, "gpt-6.2-astra", c.reply, chunk), c.want)
		}
		long := strings.Replace(c.reply, "TEXT", strings.Repeat("x", 5<<20), 1)
		expect(t, name+", a line of 5 MiB", meter(t, NewTable(), c.format, "gpt-6.2-astra", long, 32<<10), c.want)
	}
}

func TestPrices(t *testing.T) {
	table := NewTable()
	table.Set("mine", Price{1, 1000, 1, 1})
	thousand := Tokens{1000, 1000, 1000, 1000}
	for name, c := range map[string]struct {
		usage    usage
		usd      float64
		estimate bool
	}{
		"dated":                   {usage{pass: pass{model: "claude-haiku-4-5-20251001", Tokens: thousand}}, 0.00735, false},
		"dated with dash":         {usage{pass: pass{model: "gpt-5-2025-08-07", Tokens: Tokens{Output: 1000}}}, 0.01, false},
		"from config":             {usage{pass: pass{model: "mine", Tokens: thousand}}, 1.003, false},
		"a later version":         {usage{pass: pass{model: "claude-haiku-4-5-1", Tokens: thousand}}, 1.063, true},
		"another provider's name": {usage{pass: pass{model: "us.anthropic.claude-haiku-4-5-20251001-v1:0", Tokens: thousand}}, 0.00735, true},
		"a router's name":         {usage{pass: pass{model: "anthropic/claude-haiku-4.5", Tokens: thousand}}, 0.00735, true},
		"no name":                 {usage{pass: pass{Tokens: thousand}}, 1.063, true},
		"a guessed rate":          {usage{pass: pass{model: "gpt-6.3-astra", Tokens: Tokens{Output: 1000}}}, 0.04, true},
		"as Claude Code reports":  {usage{pass: pass{model: "claude-sonnet-5-6", Tokens: Tokens{2000, 100, 6000, 400}}}, 0.0066, false},
		"hour of cache":           {usage{pass: pass{model: "claude-opus-5-6", Tokens: Tokens{CacheWrite: 2000}, hourCacheWrite: 1000}}, 0.013, false},
		"long prompt":             {usage{pass: pass{model: "gpt-6-astra", Tokens: Tokens{Input: 300_000, Output: 1000}}}, 6.075, false},
		"fast":                    {usage{pass: pass{model: "claude-opus-5-6", Tokens: Tokens{Output: 1000}}, tier: tierFactor("fast")}, 0.04, true},
		"searches":                {usage{pass: pass{model: "claude-opus-5-6"}, webSearches: 3}, 0.03, false},
	} {
		c.usage.final = true
		expect(t, name, table.charge(c.usage), Charge{c.usage.model, c.usage.Tokens, c.usd, c.estimate})
	}
}

func TestReplyWithoutCountsIsEstimated(t *testing.T) {
	for _, reply := range []string{
		`data: {"type":"response.output_text.delta","delta":"` + strings.Repeat("word ", 1000) + "\"}\n\n",
		`{"output":"` + strings.Repeat("word ", 1000),
	} {
		got := meter(t, NewTable(), OpenAI, "gpt-5", reply, 100)
		if !got.Estimate || got.Tokens.Input == 0 || got.Tokens.Output < 1000 || got.USD < 0.01 {
			t.Errorf("%.20s: got %+v", reply, got)
		}
	}
}

func TestAdvisorsAndCompactionsAreCharged(t *testing.T) {
	const reply = `{"type":"message","model":"claude-sonnet-5-6","usage":{"input_tokens":2000,"output_tokens":100,"iterations":[
		{"type":"compaction","input_tokens":50000,"output_tokens":1000},{"type":"message","input_tokens":2000,"output_tokens":100},
		{"type":"advisor_message","model":"claude-opus-5-6","input_tokens":100000,"output_tokens":2000}]}}`
	want := Charge{Model: "claude-sonnet-5-6", Tokens: Tokens{Input: 152_000, Output: 3100}, USD: 0.11 + 0.005 + 0.44}
	expect(t, "iterations", meter(t, NewTable(), Anthropic, "m", reply, 9), want)
}

func TestARefusalInAStreamIsFree(t *testing.T) {
	for format, events := range map[Format][3]string{
		OpenAI:    {`{"type":"response.created","response":{}}`, `{"type":"response.output_text.delta"}`, `{"type":"response.failed","response":{"usage":null}}`},
		Anthropic: {`{"type":"message_start","message":{"usage":{"input_tokens":9}}}`, `{"type":"content_block_start"}`, `{"type":"error","error":{}}`},
	} {
		refused := meter(t, NewTable(), format, "m", "data: "+events[0]+"\n\ndata: "+events[2]+"\n\n", 5)
		broken := meter(t, NewTable(), format, "m", "data: "+strings.Join(events[:], "\n\ndata: ")+"\n\n", 5)
		if refused != (Charge{}) || broken.USD == 0 || !broken.Estimate {
			t.Errorf("%s: refused %+v, broken off %+v", format, refused, broken)
		}
	}
}

func TestRequestsThatCannotBeMetered(t *testing.T) {
	for request, accepted := range map[string]bool{
		`{"background":false}`: true, `{"background": true}`: false, `{"background":true,"Background":false}`: false, "\x28\xb5\x2f\xfd": false,
	} {
		if _, err := NewTable().NewReply(OpenAI, []byte(request)); (err == nil) != accepted {
			t.Errorf("%q: %v", request, err)
		}
	}
}

func FuzzReply(f *testing.F) {
	f.Add(anthropicStream, uint8(3))
	f.Add(openAIStream, uint8(40))
	f.Add("{"+openAIUsage+"}", uint8(0))
	table := NewTable()
	f.Fuzz(func(t *testing.T, reply string, chunk uint8) {
		for _, format := range []Format{Anthropic, OpenAI} {
			whole, split := meter(t, table, format, "m", reply, len(reply)), meter(t, table, format, "m", reply, int(chunk)+1)
			if whole != split || !(whole.USD >= 0) {
				t.Fatalf("whole %+v, in pieces %+v", whole, split)
			}
		}
	})
}
