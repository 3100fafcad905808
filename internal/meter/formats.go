package meter

import (
	"cmp"
	"encoding/json"
	"strings"
)

// usage is what a reply has told so far.
type usage struct {
	pass
	passes      []pass
	itemized    bool // the passes include what the reply's own counts tell
	webSearches int64
	tier        float64 // multiplies the rates; 0 for the standard tier
	final       bool    // the counts are the API's last word
	spoke       bool    // the model has begun its output
	failed      bool    // the API gave up, in an event
}

// pass is one run of one model over a prompt.
type pass struct {
	Tokens
	model          string
	hourCacheWrite int64 // the part of CacheWrite that is kept for an hour
}

// read takes in a whole reply or one event of a stream, and reports whether
// the stream ends with it.
func (u *usage) read(format Format, document []byte) (last bool) {
	switch format {
	case Anthropic:
		return u.readAnthropic(document)
	case OpenAI:
		return u.readOpenAI(document)
	case Search:
	}
	return false
}

type anthropicCounts struct {
	Type, Model   string // of an iteration
	Input         uint32 `json:"input_tokens"`
	Output        uint32 `json:"output_tokens"`
	CacheRead     uint32 `json:"cache_read_input_tokens"`
	CacheWrite    uint32 `json:"cache_creation_input_tokens"`
	CacheCreation struct {
		Hour uint32 `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// raise takes in running totals, of which an event may leave some out.
func (p *pass) raise(counts anthropicCounts) {
	p.Input, p.Output = max(p.Input, int64(counts.Input)), max(p.Output, int64(counts.Output))
	p.CacheRead, p.CacheWrite = max(p.CacheRead, int64(counts.CacheRead)), max(p.CacheWrite, int64(counts.CacheWrite))
	p.hourCacheWrite = max(p.hourCacheWrite, int64(counts.CacheCreation.Hour))
}

type anthropicMessage struct {
	Type, Model string
	Usage       *struct {
		anthropicCounts
		Speed      string
		Region     string `json:"inference_geo"`
		Iterations []anthropicCounts
		Tools      struct {
			WebSearches uint32 `json:"web_search_requests"`
		} `json:"server_tool_use"`
	}
}

func (u *usage) readAnthropic(document []byte) (last bool) {
	var event struct {
		anthropicMessage
		Message *anthropicMessage
	}
	if json.Unmarshal(document, &event) != nil {
		return false
	}
	message := cmp.Or(event.Message, &event.anthropicMessage)
	u.model = cmp.Or(message.Model, u.model)
	if counts := message.Usage; counts != nil {
		u.raise(counts.anthropicCounts)
		u.webSearches = max(u.webSearches, int64(counts.Tools.WebSearches))
		u.tier = max(u.tier, tierFactor(counts.Speed), tierFactor(counts.Region))
		u.final = event.Type != "message_start"
		if len(counts.Iterations) > 0 {
			u.readIterations(counts.Iterations)
		}
	}
	u.spoke = u.spoke || strings.HasPrefix(event.Type, "content_block")
	u.failed = u.failed || event.Type == "error"
	return u.failed || event.Type == "message_stop"
}

// readIterations takes the list of passes: the reply's own counts leave out those
// of advisors and compactions.
func (u *usage) readIterations(iterations []anthropicCounts) {
	u.passes, u.itemized = nil, false
	for _, counts := range iterations {
		p := pass{model: cmp.Or(counts.Model, u.model)}
		p.raise(counts)
		u.passes = append(u.passes, p)
		u.itemized = u.itemized || counts.Type == "message" || counts.Type == "fallback_message"
	}
}

type openAIResponse struct {
	Type  string `json:"type"`
	Model string `json:"model"`
	Tier  string `json:"service_tier"`
	Usage *struct {
		Input  uint32 `json:"input_tokens"`
		Output uint32 `json:"output_tokens"`
		Cache  struct {
			Read  uint32 `json:"cached_tokens"`
			Write uint32 `json:"cache_write_tokens"`
		} `json:"input_tokens_details"`
	} `json:"usage"`
	Output []struct {
		Type string `json:"type"`
	} `json:"output"`
}

func (u *usage) readOpenAI(document []byte) (last bool) {
	var event struct {
		openAIResponse
		Response *openAIResponse `json:"response"`
	}
	if json.Unmarshal(document, &event) != nil {
		return false
	}
	response := cmp.Or(event.Response, &event.openAIResponse)
	u.model = cmp.Or(response.Model, u.model)
	counts := response.Usage
	u.spoke = u.spoke || strings.HasPrefix(event.Type, "response.output")
	u.failed = u.failed || event.Type == "response.failed" || event.Type == "error"
	if counts == nil {
		return u.failed
	}
	u.CacheRead, u.CacheWrite = int64(counts.Cache.Read), int64(counts.Cache.Write)
	// OpenAI counts cached tokens as input too.
	u.Input = max(0, int64(counts.Input)-u.CacheRead-u.CacheWrite)
	u.Output = int64(counts.Output)
	u.tier = tierFactor(response.Tier)
	u.webSearches = 0
	for _, item := range response.Output {
		if item.Type == "web_search_call" {
			u.webSearches++
		}
	}
	u.final = true
	return event.Response != nil
}
