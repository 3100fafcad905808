package meter

import (
	"cmp"
	"encoding/json"
)

// usage is what a reply has told so far.
type usage struct {
	Tokens
	model          string
	hourCacheWrite int64 // the part of CacheWrite that is kept for an hour
	webSearches    int64
	premium        float64
	final          bool // the counts are the API's last word
}

// read takes in a whole reply or one event of a stream, and reports whether
// the stream ends with it.
func (u *usage) read(format Format, document []byte) (last bool) {
	if format == Anthropic {
		return u.readAnthropic(document)
	}
	return u.readOpenAI(document)
}

type anthropicMessage struct {
	Type  string `json:"type"`
	Model string `json:"model"`
	Usage *struct {
		Input         uint32 `json:"input_tokens"`
		Output        uint32 `json:"output_tokens"`
		CacheRead     uint32 `json:"cache_read_input_tokens"`
		CacheWrite    uint32 `json:"cache_creation_input_tokens"`
		Speed         string `json:"speed"`
		CacheCreation struct {
			Hour uint32 `json:"ephemeral_1h_input_tokens"`
		} `json:"cache_creation"`
		Tools struct {
			WebSearches uint32 `json:"web_search_requests"`
		} `json:"server_tool_use"`
	} `json:"usage"`
}

func (u *usage) readAnthropic(document []byte) (last bool) {
	var event struct {
		anthropicMessage
		Message *anthropicMessage `json:"message"`
	}
	if json.Unmarshal(document, &event) != nil {
		return false
	}
	message := cmp.Or(event.Message, &event.anthropicMessage)
	u.model = cmp.Or(message.Model, u.model)
	if counts := message.Usage; counts != nil {
		// Counts are running totals, and an event may leave some out.
		u.Input, u.Output = max(u.Input, int64(counts.Input)), max(u.Output, int64(counts.Output))
		u.CacheRead, u.CacheWrite = max(u.CacheRead, int64(counts.CacheRead)), max(u.CacheWrite, int64(counts.CacheWrite))
		u.hourCacheWrite = max(u.hourCacheWrite, int64(counts.CacheCreation.Hour))
		u.webSearches = max(u.webSearches, int64(counts.Tools.WebSearches))
		u.premium = max(u.premium, premium(counts.Speed))
		u.final = event.Type != "message_start"
	}
	return event.Type == "message_stop"
}

type openAIResponse struct {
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
	if counts == nil {
		return false
	}
	u.CacheRead, u.CacheWrite = int64(counts.Cache.Read), int64(counts.Cache.Write)
	// OpenAI counts cached tokens as input too.
	u.Input = max(0, int64(counts.Input)-u.CacheRead-u.CacheWrite)
	u.Output = int64(counts.Output)
	u.premium = premium(response.Tier)
	u.webSearches = 0
	for _, item := range response.Output {
		if item.Type == "web_search_call" {
			u.webSearches++
		}
	}
	u.final = true
	return event.Response != nil
}
