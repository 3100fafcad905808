package gateway

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
)

// protocol is what a request to a credential's service is a part of.
type protocol int

const (
	otherRequest protocol = iota
	gitRead               // a GET of git or LFS
	gitFetch
	gitPush
	lfsCall
	lfsUpload
)

// ruled reports whether the credential has push or requests rules.
func (c *granted) ruled() bool { return c.Push != nil || c.Requests != nil }

// permit judges a request by its head, and returns how its body is to be checked.
// The path is the service's own, and is within the credential.
func (c *granted) permit(r *http.Request, target *url.URL) (protocol, error) {
	if !c.ruled() {
		return otherRequest, nil
	}
	// Frameworks let these stand for another method or path.
	for _, name := range []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"} {
		r.Header.Del(name)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || query.Has("_method") || isAmbiguous(target.Path) {
		return otherRequest, errors.New("has rules, and servers differ in how they read this path or query")
	}
	rest, _ := below(target.Path, c.base.Path)
	if c.Push != nil {
		switch kind := classify(r, target, query); {
		case kind == lfsUpload && len(c.Push) == 0:
			return kind, errors.New("allows no push")
		case kind != otherRequest:
			return kind, nil
		case r.Method != http.MethodGet && strings.Contains(strings.ToLower(target.Path+"?"+query.Encode()), "receive-pack"):
			return kind, errors.New("has push rules, and this is not a push as git sends it")
		}
	}
	if !slices.ContainsFunc(c.Requests, func(rule string) bool { return allows(rule, r.Method, rest) }) {
		return otherRequest, fmt.Errorf("does not allow this request; add \"%s /%s\" to its requests", r.Method, strings.TrimPrefix(rest, "/"))
	}
	return otherRequest, nil
}

// isAmbiguous reports whether a decoded path could be another to some server.
func isAmbiguous(decoded string) bool {
	return strings.ContainsAny(decoded, `\;%?#`) || strings.ContainsFunc(decoded, unicode.IsControl) ||
		strings.Contains(decoded, "//") || strings.Contains(decoded+"/", "/./")
}

// allows takes a rule such as "POST /pulls/*/comments". GET allows HEAD too.
func allows(rule, method, below string) bool {
	allowed, pattern, _ := strings.Cut(rule, " ")
	return (allowed == method || allowed == "*" || allowed == http.MethodGet && method == http.MethodHead) &&
		matchSegments(segments(unescape(pattern)), segments(below))
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

// matchSegments takes * within one segment, and ** for any number of segments.
func matchSegments(pattern, have []string) bool {
	// matched[i] says whether the pattern so far matches the first i segments.
	matched := make([]bool, len(have)+1)
	matched[0] = true
	for _, part := range pattern {
		if part == "**" {
			for i := range have {
				matched[i+1] = matched[i+1] || matched[i]
			}
			continue
		}
		for i := len(have); i > 0; i-- {
			matched[i] = matched[i-1] && matchStars(part, have[i-1])
		}
		matched[0] = false
	}
	return matched[len(have)]
}

// matchStars takes each * of a pattern for any text.
func matchStars(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}

// classify tells the requests of git and LFS from all others. An API that takes
// a file's path can be given one that ends as theirs do, so each must have the
// method, type and query of the real one, and lie outside the usual APIs.
func classify(r *http.Request, target *url.URL, query url.Values) protocol {
	parts := segments(target.Path)
	ends := func(pattern string) bool { return matchSegments(segments("**/"+pattern), parts) }
	posts := func(contentType string) bool {
		given, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
		return r.Method == http.MethodPost && given == contentType && len(r.Header["Content-Type"]) == 1 && len(query) == 0
	}
	switch {
	case isAPI(target.Hostname(), parts):
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		if slices.ContainsFunc([]string{"info/refs", "HEAD", "objects/*/*", "info/lfs/**", "gitlab-lfs/objects/*"}, ends) {
			return gitRead
		}
	case ends("git-upload-pack") && posts("application/x-git-upload-pack-request"):
		return gitFetch
	case ends("git-receive-pack") && posts("application/x-git-receive-pack-request"):
		return gitPush
	case posts(lfsType):
		if slices.ContainsFunc([]string{"info/lfs/objects/batch", "info/lfs/**/verify", "info/lfs/locks", "info/lfs/locks/*/unlock"}, ends) {
			return lfsCall
		}
	case r.Method == http.MethodPut && len(query) == 0:
		object := "lfs/objects/" + strings.Repeat("?", 64)
		for _, pattern := range []string{"info/" + object, "info/" + object + "/*", "gitlab-" + object + "/*"} {
			if is, _ := path.Match(pattern, path.Join(parts[max(0, len(parts)-strings.Count(pattern, "/")-1):]...)); is {
				return lfsUpload
			}
		}
	}
	return otherRequest
}

// isAPI knows the APIs and pages of GitHub, GitLab, Gitea, Bitbucket and Azure DevOps.
func isAPI(host string, parts []string) bool {
	if strings.HasPrefix(strings.ToLower(host), "api.") {
		return true
	}
	for i, part := range parts {
		part = strings.ToLower(part)
		next := strings.Join(parts[i+1:min(i+2, len(parts))], "")
		versioned := len(next) == 2 && unicode.IsDigit(rune(next[1]))
		if part == "-" || part == "_apis" || part == "contents" && i > 1 || (part == "api" || part == "rest") && (i == 0 || versioned || next == "api") {
			return true
		}
	}
	return false
}
