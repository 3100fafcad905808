package gateway

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	// A shorter secret, such as "git", may be a part of any reply by chance.
	minRedacted = 8
	// Letters alone, fewer than these, are a word: the key of a local model.
	minRedactedWord = 16
)

// spellings are the ways in which a server may quote the secrets of a request.
type spellings [][]byte

func spellingsOf(secrets ...string) spellings {
	var forms []string
	for _, secret := range secrets {
		isWord := len(secret) < minRedactedWord && !strings.ContainsFunc(secret, func(r rune) bool { return !unicode.IsLetter(r) })
		if len(secret) >= minRedacted && !isWord {
			forms = append(forms, secret)
		}
		// Inside a longer text, base64 spells it in one of three ways.
		for skip := range min(3, len(secret)) {
			whole := secret[skip:][:(len(secret)-skip)/3*3]
			if len(whole) > minRedacted {
				forms = append(forms, base64.StdEncoding.EncodeToString([]byte(whole)), base64.URLEncoding.EncodeToString([]byte(whole)))
			}
		}
	}
	for _, form := range forms {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(form)
		forms = append(forms, url.QueryEscape(form), quoted, strings.ReplaceAll(quoted, "/", `\/`),
			strings.NewReplacer("=", `\u003d`, "&", `\u0026`, "<", `\u003c`, ">", `\u003e`).Replace(quoted),
			strings.ReplaceAll(quoted, "+", `\u002B`))
	}
	// The longest first, lest a part of one be blanked and the rest missed.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var all spellings
	for _, form := range slices.Compact(forms) {
		all = append(all, []byte(form))
	}
	return all
}

// blank overwrites each secret with as many stars, so that lengths stay true.
func (s spellings) blank(data []byte) []byte {
	for _, form := range s {
		for rest := data; ; {
			at := bytes.Index(rest, form)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], bytes.Repeat([]byte("*"), len(form))):]
		}
	}
	return data
}

// begun returns the length of the longest end of data that may begin a secret.
func (s spellings) begun(data []byte) (longest int) {
	for _, form := range s {
		for n := min(len(form)-1, len(data)); n > longest; n-- {
			if bytes.HasPrefix(form, data[len(data)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// redactor is the one way from a service to the job. It blanks the secrets in
// the headers, the body and the trailers of a reply, as it streams.
type redactor struct {
	http.ResponseWriter
	secrets spellings
	held    []byte // what may be the start of a secret
}

func (r *redactor) WriteHeader(status int) {
	r.blankHeader()
	r.ResponseWriter.WriteHeader(status)
}

func (r *redactor) blankHeader() {
	for _, values := range r.Header() {
		for i, value := range values {
			values[i] = string(r.secrets.blank([]byte(value)))
		}
	}
}

func (r *redactor) Write(p []byte) (int, error) {
	data := append(r.held, p...)
	safe := len(data) - r.secrets.begun(data)
	_, err := r.ResponseWriter.Write(r.secrets.blank(data)[:safe])
	r.held = append(data[:0], data[safe:]...)
	return len(p), err
}

func (r *redactor) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *redactor) finish() {
	if len(r.held) > 0 {
		_, _ = r.ResponseWriter.Write(r.held) // the job has left
	}
	r.blankHeader()
}
