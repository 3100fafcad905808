package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sylph-sbx/internal/patience"
	"sylph-sbx/internal/text"
)

const (
	slackAttempts = 4
	firstPause    = 500 * time.Millisecond
)

// webhook returns the address that detail gives, as URL or as @FILE.
func webhook(detail, dir string) (string, error) {
	if file, ok := strings.CutPrefix(detail, "@"); ok {
		// No shell expands a ~ in the middle of a word.
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			file = os.Getenv("HOME") + "/" + rest
		} else if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		data, err := text.ReadFile(file, 64<<10)
		if err != nil {
			return "", fmt.Errorf("cannot read the webhook: %w", err)
		}
		detail = strings.TrimSpace(string(data))
	}
	return detail, checkWebhook(detail)
}

func checkWebhook(address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("the webhook is no URL; write slack:https://HOST/PATH or slack:@FILE")
	}
	return nil
}

// Redact hides the webhooks in a value of --notify.
func Redact(value string) string {
	parts := strings.Split(value, ",")
	for i, part := range parts {
		if before, after, ok := strings.Cut(part, "slack:"); ok && strings.Contains(after, "://") {
			parts[i] = before + "slack:[redacted]"
		}
	}
	return strings.Join(parts, ",")
}

// slackPost turns previews off: for one, Slack would fetch an address of the agent's choice.
type slackPost struct {
	Text        string `json:"text"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func toSlack(ctx context.Context, detail string, m Message) error {
	address, err := webhook(detail, m.Dir)
	if err != nil {
		return err
	}
	body, err := json.Marshal(slackPost{Text: escapeMarkup(defuse(m.Text))})
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		reply, reason, err := post(ctx, address, body)
		if err != nil || reply.StatusCode < 300 {
			return err
		}
		err = fmt.Errorf("the webhook answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
		// Slack's reasons are single words. Another server's page may quote the webhook.
		if reason != "" && !strings.ContainsFunc(reason, text.NotInName) && !strings.Contains(address, reason) {
			err = fmt.Errorf("%w: %s", err, reason)
		}
		if attempt == slackAttempts || reply.StatusCode != http.StatusTooManyRequests && reply.StatusCode < 500 {
			return err
		}
		pause := firstPause << (attempt - 1)
		if seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16); err == nil {
			pause = time.Duration(seconds) * time.Second
		}
		if patience.Sleep(ctx, pause) != nil {
			return err
		}
	}
}

// post returns the reply and the start of its body.
func post(ctx context.Context, address string, body []byte) (*http.Response, string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	request.Header.Set("Content-Type", "application/json")
	// The transport, unlike a client, keeps the URL out of its errors and
	// follows no redirect, which would turn the POST into a GET.
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	start, _ := io.ReadAll(io.LimitReader(reply.Body, 80)) // the status is what counts
	return reply, strings.TrimSpace(string(start)), reply.Body.Close()
}
