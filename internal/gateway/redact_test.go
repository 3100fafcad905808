package gateway

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

func TestNoSpellingOfASecretPassesInAnyPieces(t *testing.T) {
	const secret = "made/up+secret=4711-of-a-test"
	quotes := []string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`), strings.ReplaceAll(secret, "=", `\u003d`)}
	for _, before := range []string{"", "a", "ab"} {
		quotes = append(quotes, base64.StdEncoding.EncodeToString([]byte(before+secret+"!")))
	}
	rapid.Check(t, func(t *rapid.T) {
		filler := rapid.StringMatching(`( |made|made/up|x){0,5}`)
		before, quote, after := filler.Draw(t, "before"), rapid.SampledFrom(quotes).Draw(t, "quote"), filler.Draw(t, "after")
		got := httptest.NewRecorder()
		toJob := &redactor{ResponseWriter: got, secrets: spellingsOf(secret)}
		for rest := []byte(before + quote + after); len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "piece")
			_, _ = toJob.Write(rest[:n])
			rest = rest[n:]
		}
		toJob.finish()
		middle := strings.TrimSuffix(strings.TrimPrefix(got.Body.String(), before), after)
		if len(middle) != len(quote) || len(strings.ReplaceAll(middle, "*", "")) > 8 {
			t.Fatalf("%q came out as %q", before+quote+after, got.Body)
		}
	})
}

func TestSuccessfulRepliesHoldNoSecret(t *testing.T) {
	_, local, placeholder := forge(t, config.Credential{URL: "http://example.org", File: secretFile(t, testSecret)},
		func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", r.FormValue("encoding"))
			w.Header().Set("Trailer", "Seen")
			if r.FormValue("encoding") == "gzip" {
				packed := gzip.NewWriter(w)
				fmt.Fprint(packed, r.Header.Get("Authorization"))
				packed.Close()
			} else {
				fmt.Fprint(w, r.Header.Get("Authorization"))
			}
			w.Header().Set("Seen", testSecret)
		})
	for encoding, want := range map[string]string{"": "Bearer ****************", "gzip": "Bearer ****************", "br": "cannot be checked"} {
		reply := send("GET", local+"/?encoding="+encoding, "", "X-Token", placeholder)
		assert.Contains(t, page(reply), want)
		assert.Equal(t, "in a trailer", strings.Contains(reply.Trailer.Get("Seen"), testSecret), false)
	}
}
