package gateway

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

const pushType = "application/x-git-receive-pack-request"

var someIDs = strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " "

// packets makes a pkt-line of each text, and a flush of an empty one.
func packets(lines ...string) (stream string) {
	for _, line := range lines {
		stream += fmt.Sprintf("%04x%s", len(line)+min(4, 4*len(line)), line)
	}
	return stream
}

func showBody(w http.ResponseWriter, r *http.Request) {
	received, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "passed %s%s", r.Header.Get("X-Http-Method-Override"), received)
}

func ruledForge(t *testing.T, push, requests []string) func(request, contentType, body string, headers ...string) string {
	_, local, placeholder := forge(t, config.Credential{URL: "http://example.org/team", File: secretFile(t, testSecret), Push: push, Requests: requests}, showBody)
	return func(request, contentType, body string, headers ...string) string {
		method, path, _ := strings.Cut(request, " ")
		return page(send(method, local+path, body, append(headers, "X-Token", placeholder, "Content-Type", contentType)...))
	}
}

func TestPushRules(t *testing.T) {
	ask := ruledForge(t, []string{"refs/heads/agent/*"}, []string{"POST /**"})
	const good, post = "refs/heads/agent/a/b", "POST /app.git/git-receive-pack"
	first := someIDs + good + "\x00 report-status"
	for stream, want := range map[string]string{
		packets(first, "") + "PACK":                                        "passed " + packets(first, "") + "PACK",
		packets("shallow "+strings.Repeat("b", 40)+"\n", first, ""):        "passed",
		packets(first+" push-options", "", "ci.skip", ""):                  "passed",
		packets(first, someIDs+"refs/heads/main\n", ""):                    "ng refs/heads/main sylph-sbx: credential my-forge may push only refs/heads/agent/*",
		packets(first, someIDs+"refs/tags/v1", ""):                         "ng " + good + " sylph-sbx: another ref",
		packets(someIDs+"refs/heads/agent", ""):                            "may push only",
		packets(first+" push-options", "", "merge_request.auto_merge", ""): "push option",
		packets(someIDs+"refs/heads/agent/../main", ""):                    "cannot be checked",
		packets(someIDs+good+"\n"+someIDs+"refs/heads/main", ""):           "cannot be checked",
		packets("push-cert\x00 report-status", ""):                         "it is signed",
		packets(first) + "0001":                                            "cannot be checked",
		packets(first):                                                     "cut off",
		strings.Repeat(packets(someIDs+good), 20_000) + "0000":             "over 1 MiB",
	} {
		assert.Contains(t, ask(post, pushType, stream), want)
	}
	assert.Equal(t, "after a probe", ask(post, pushType, packets("", someIDs+"refs/heads/main", "")), "passed 0000")
	for ref, want := range map[string]string{good: "passed 00", "refs/heads/main": "may push only"} {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		fmt.Fprint(writer, packets(someIDs+ref, ""))
		writer.Close()
		assert.Contains(t, ask(post, pushType, packed.String(), "Content-Encoding", "gzip"), want)
	}
	// No rule of requests lets a push by unread.
	for _, path := range []string{"git-receive-pack/", "git%2Dreceive-pack", "git%252Dreceive-pack", "GIT-RECEIVE-PACK", "git-receive-pack;a", "git-receive-pack?a", "x?service=git-receive-pack"} {
		assert.Contains(t, ask("POST /app.git/"+path, pushType, packets(someIDs+"refs/heads/main", "")), "sylph-sbx: credential my-forge")
	}
}

func TestRequestRules(t *testing.T) {
	object := "/info/lfs/objects/" + strings.Repeat("a", 64)
	const fetchType = "application/x-git-upload-pack-request"
	type request struct{ line, contentType, body string }
	for _, c := range []struct {
		push, requests   []string
		allowed, refused []request
	}{
		{push: []string{"refs/*"}, allowed: []request{
			{line: "GET /app.git/info/refs?service=git-receive-pack"}, {line: "GET /api/info/refs"}, {"POST /app/git-upload-pack", fetchType, packets("want")},
			{"POST /app.git/info/lfs/objects/batch", lfsType + "; charset=utf-8", `{"operation":"upload","objects":[]}`}, {line: "PUT /app.git" + object + "/4"},
		}, refused: []request{
			{line: "GET /app/issues"}, {line: "PATCH /app/git/refs/heads/main"}, {line: "PUT /app/contents/x.git" + object}, {line: "PUT /app.git" + object + "?branch=main"},
			{"POST /app/files/git-upload-pack", fetchType, `{"branch":"main"}`}, {"POST /x.git/info/lfs/objects/batch", lfsType, `{"branch":"main"}`},
		}},
		{push: []string{}, allowed: []request{{line: "GET /app/info/refs"}}, refused: []request{
			{line: "PUT /app.git" + object}, {"POST /app/info/lfs/objects/batch", lfsType, `{"operation":"upload"}`},
			{"POST /app/git-receive-pack", pushType, packets(someIDs+"refs/heads/a", "")},
		}},
		{requests: []string{"GET /**", "POST /pulls", "* /issues/*/comments"}, allowed: []request{
			{line: "GET "}, {line: "GET /a/b?c"}, {line: "POST /pulls?draft=1"}, {line: "POST .git/pulls"}, {line: "PUT /issues/1/comments"},
		}, refused: []request{
			{line: "POST /pulls/1/merge"}, {line: "DELETE /pulls"}, {line: "POST /pulls?_method=DELETE"}, {line: "PUT /issues/1%2F2/comments"},
			{line: "PUT /issues/1%3F/comments"}, {"POST /app/git-receive-pack", pushType, "0000"},
		}},
		{requests: []string{}, refused: []request{{line: "GET /"}}},
	} {
		ask := ruledForge(t, c.push, c.requests)
		for _, r := range c.allowed {
			assert.Equal(t, r.line, ask(r.line, r.contentType, r.body, "X-Http-Method-Override", "DELETE"), "passed "+r.body)
		}
		for _, r := range c.refused {
			assert.Contains(t, r.line+": "+ask(r.line, r.contentType, r.body), "sylph-sbx: credential my-forge")
		}
	}
}

// FuzzPush reads what passes as a lenient server would, and looks for a ref that was not judged.
func FuzzPush(f *testing.F) {
	f.Add(packets(someIDs+"refs/heads/agent/a\x00 report-status push-options", someIDs+"refs/heads/agent/b\n", "", "option", "") + "PACK")
	f.Add(packets("shallow "+strings.Repeat("b", 40), someIDs+"refs/heads/main\x00 report-status side-band-64k", ""))
	f.Add(packets("", someIDs+"refs/heads/main", ""))
	c := &granted{Credential: Credential{Credential: config.Credential{Push: []string{"refs/heads/agent/*"}}}}
	command := regexp.MustCompile(`(?is)^[0-9a-f]+ [0-9a-f]+ ([^\x00]*)`)
	f.Fuzz(func(t *testing.T, stream string) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(stream))
		if !c.checkPush(httptest.NewRecorder(), r) {
			return
		}
		passed := string(assert.Must(io.ReadAll(r.Body)))
		if !strings.HasPrefix(stream, passed) {
			t.Fatalf("it passed on %q", passed)
		}
		for !strings.HasPrefix(passed, "0000") {
			length := assert.Must(strconv.ParseUint(passed[:4], 16, 16))
			line := strings.TrimSuffix(passed[4:length], "\n")
			if found := command.FindStringSubmatch(line); !strings.HasPrefix(line, "shallow ") && (found == nil ||
				!strings.HasPrefix(found[1], "refs/heads/agent/") || slices.Contains(strings.Split(found[1], "/"), "..") || strings.ContainsAny(found[1], " \n")) {
				t.Fatalf("it passed on %q", line)
			}
			passed = passed[length:]
		}
	})
}

// BenchmarkRules is the work that rules add to a request: the last of 50 matches.
func BenchmarkRules(b *testing.B) {
	c := &granted{service: assert.Must(parseService("https://example.org/team/app"))}
	for i := range 50 {
		c.Push, c.Requests = append(c.Push, fmt.Sprint("refs/heads/agent-", i, "/*")), append(c.Requests, fmt.Sprint("POST /**/", i, "/*"))
	}
	for name, path := range map[string]string{"api": "/team/app/pulls/49/comments", "push": "/team/app.git/git-receive-pack"} {
		b.Run(name, func(b *testing.B) {
			r, stream := httptest.NewRequest(http.MethodPost, path, nil), packets(someIDs+"refs/heads/agent-49/a\x00 report-status", "")
			r.Header.Set("Content-Type", pushType)
			for b.Loop() {
				r.Body = io.NopCloser(strings.NewReader(stream))
				if kind, err := c.permit(r, c.locate(r.URL)); err != nil || kind == gitPush && !c.checkPush(nil, r) {
					b.Fatal("refused: ", err)
				}
			}
		})
	}
}
