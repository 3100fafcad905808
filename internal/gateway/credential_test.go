package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sylph-sbx/internal/config"
	"sylph-sbx/tests/assert"
)

// forge starts a gateway with one credential, and returns the job's URL and placeholder.
func forge(t *testing.T, c config.Credential, handler http.HandlerFunc) (w *world, local, placeholder string) {
	w = webWorld(t, handler)
	env := map[string]string{}
	for _, variable := range w.start(t, Policy{Credentials: []Credential{{"my-forge", c}}}, Options{}).Env("") {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return w, env["SYLPH_MY_FORGE_URL"], env["SYLPH_MY_FORGE_TOKEN"]
}

func showRequest(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Host, r.RequestURI, " ", backwards(r.Header.Get("Authorization")+r.Header.Get("Private-Token")))
}

// backwards gets a secret past the redactor, for a test to see.
func backwards(s string) string {
	letters := []byte(s)
	slices.Reverse(letters)
	return string(letters)
}

func TestCredentialForms(t *testing.T) {
	store := "# forges\r\nhttps://x:tls@example.org\r\nhttp://x:port@example.org%3a81\r\nhttp://x:path@example.org/other\r\n\r\n" +
		"http://ann:p%40ss@EXAMPLE.org%3a80/\r\nhttp://bob:second@example.org\r\n"
	for _, c := range []struct {
		credential config.Credential
		file, want string
	}{
		{config.Credential{}, "\uFEFF tok \r\n\r\n", "Bearer tok"},
		{config.Credential{Header: "Private-Token"}, "tok", "tok"},
		{config.Credential{Auth: "basic"}, "tok", "Basic " + basicAuth(tokenUser, "tok")},
		{config.Credential{User: "ann"}, "tok", "Basic " + basicAuth("ann", "tok")},
		{config.Credential{}, store, "Basic " + basicAuth("ann", "p@ss")},
		{config.Credential{User: "bob"}, store, "Basic " + basicAuth("bob", "second")},
		{config.Credential{Auth: "bearer"}, store, "Bearer p@ss"},
		{config.Credential{}, "http://tok@example.org", "Basic " + basicAuth(tokenUser, "tok")},
	} {
		c.credential.URL, c.credential.File = "http://example.org/api/", secretFile(t, c.file)
		_, local, placeholder := forge(t, c.credential, showRequest)
		for _, header := range [][]string{
			{"Authorization", "token " + placeholder},
			{"Authorization", "Basic " + basicAuth("any", placeholder)},
			{"Private-Token", placeholder, "Connection", "Authorization, Private-Token"},
		} {
			assert.Equal(t, c.file, page(send("GET", local+"/a%2Fb?q=1", "", header...)), "example.org/api/a%2Fb?q=1 "+backwards(c.want))
		}
	}
}

func TestCredentialRotates(t *testing.T) {
	file := secretFile(t, "old")
	_, local, placeholder := forge(t, config.Credential{URL: "http://example.org", File: file}, showRequest)
	for content, want := range map[string]string{"one": backwards("Bearer one"), "two": backwards("Bearer two"), "": "is empty"} {
		rewrite(t, file, content)
		assert.Contains(t, page(send("GET", local, "", "X-Token", placeholder)), want)
	}
}

func TestCredentialStaysWithinItsPrefix(t *testing.T) {
	w, local, placeholder := forge(t, config.Credential{URL: "http://example.org/org", File: secretFile(t, testSecret)}, showRequest)
	for suffix, want := range map[string]int{
		"/../x": 403, "/%2e%2E/x": 403, "/a%2f..%2f..%2fx": 403, "/%252e%252e/x": 403, "/..;/x": 403, "/..%5cx": 403, "2/x": 307, "%2Fx": 307,
	} {
		assert.Equal(t, suffix, send("GET", local+suffix, "", "X-Token", placeholder).StatusCode, want)
	}
	assert.Equal(t, "TRACE", send("TRACE", local, "", "X-Token", placeholder).StatusCode, 403)
	assert.Equal(t, "no placeholder", send("GET", local, "").StatusCode, 401)
	assert.Equal(t, "another job's", send("GET", local, "", "X-Token", NewPlaceholder()).StatusCode, 401)
	assert.Equal(t, "dialled", w.seen(&w.dialled), "")
	assert.Contains(t, page(send("GET", local+"/compare/a..b", "", "X-Token", placeholder)), backwards(testSecret))
}

func TestCredentialFollowsNoRedirect(t *testing.T) {
	requests := make(chan string, 9)
	_, local, placeholder := forge(t, config.Credential{URL: "http://example.org/org", File: secretFile(t, testSecret)},
		func(w http.ResponseWriter, r *http.Request) {
			requests <- r.URL.Path
			http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
		})
	for to, want := range map[string]string{
		"/org/new": local + "/new", "/other": "http://example.org/other",
		"http://other.test/org/x": "http://other.test/org/x", "https://example.org/org/x": "https://example.org/org/x",
	} {
		assert.Equal(t, to, send("GET", local+"/old?to="+to, "", "X-Token", placeholder).Header.Get("Location"), want)
	}
	assert.Equal(t, "requests", len(requests), 4)
}

func TestErrorPagesHoldNoSecret(t *testing.T) {
	credential := config.Credential{URL: "http://example.org", File: secretFile(t, testSecret), User: "ann"}
	_, local, placeholder := forge(t, credential, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		w.Header().Set("X-Seen", password)
		http.Error(w, "bad "+r.Header.Get("Authorization")+" "+password, http.StatusUnauthorized)
	})
	reply := send("GET", local, "", "X-Token", placeholder)
	assert.Equal(t, "reply", fmt.Sprint(reply.StatusCode, " ", reply.Header.Get("X-Seen"), " ", page(reply)), "401 **************** bad Basic **************************** ****************\n")
	assert.Contains(t, page(send("GET", local, "", gitHeader, placeholder)), "example.org rejected credential my-forge")
}

func TestShortPasswordSpoilsNoReply(t *testing.T) {
	_, local, placeholder := forge(t, config.Credential{URL: "http://example.org", File: secretFile(t, "text")}, showRequest)
	assert.Contains(t, send("GET", local, "", "X-Token", placeholder).Header.Get("Content-Type"), "text/plain")
}

func TestBadCredentials(t *testing.T) {
	for _, c := range []struct{ url, file, want string }{
		{"example.org", "tok", "credentials.forge.url: it is not a URL"},
		{"ssh://example.org", "tok", "not http or https"},
		{"https://ann:" + testSecret + "@example.org", "tok", "no user, password"},
		{"https://example.org", `{"token":"` + testSecret + `"}`, "holds JSON"},
		{"https://example.org", "TOKEN = " + testSecret, "more than one word"},
		{"https://example.org", "https://ann:" + testSecret + "@other.test", "has no line for https://example.org"},
		{"https://example.org", strings.Repeat("x", maxSecretFile+1), "limit of 64 KiB"},
	} {
		err := Policy{Credentials: []Credential{{"forge", config.Credential{URL: c.url, File: secretFile(t, c.file)}}}}.Check()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), testSecret) {
			t.Errorf("%s: got %v, want %q", c.url, err, c.want)
		}
	}
}

func TestPagesAndLFSObjectsStayAtTheGateway(t *testing.T) {
	_, local, placeholder := forge(t, config.Credential{URL: "http://example.org/org/app", File: secretFile(t, testSecret)},
		func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", `<http://example.org/org/app/issues?page=2>; rel="next", </org/app/last>, <http://example.org/org/other>`)
			fmt.Fprint(w, `{"objects":[{"oid":"1","size":4,"actions":{"verify":null,"upload":{"href":"https://store.test/1","header":{"Authorization":"signed"}},
				"download":{"href":"http://example.org/org/app.git/1","header":{"Authorization":"minted"}}}}]}`)
		})
	assert.Equal(t, "links", send("GET", local+"/issues", "", "X-Token", placeholder).Header.Get("Link"),
		"<"+local+`/issues?page=2>; rel="next", <`+local+"/last>, <http://example.org/org/other>")
	assert.Contains(t, page(send("POST", local+".git/info/lfs/objects/batch", "{}", gitHeader, placeholder)),
		`{"href":"`+local+`.git/1","header":{"Sylph-Git-Token":"`+placeholder+`"}}`, `{"href":"https://store.test/1","header":{"Authorization":"signed"}}`)
	assert.Equal(t, "another repository", send("GET", local+".github", "", "X-Token", placeholder).StatusCode, 307)
}
