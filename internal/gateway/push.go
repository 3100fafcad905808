package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/text"
)

const (
	// maxPushHead bounds a push's list of refs: about 8,000. Its pack streams.
	maxPushHead = 1 << 20
	maxPacket   = 65520 // git's own limit
)

var errCutOff = errors.New("its list of refs is cut off, or over 1 MiB")

// push is the head of a request to git-receive-pack.
type push struct {
	refs, capabilities, options []string
}

// readPacket returns one of git's pkt-lines, or nil for a flush.
func readPacket(r io.Reader) ([]byte, error) {
	head, err := readBytes(r, 4)
	if err != nil {
		return nil, errCutOff
	}
	length, err := strconv.ParseUint(string(head), 16, 16)
	if err != nil || length > maxPacket || length > 0 && length <= 4 {
		return nil, errors.New("it is not made of git's packets")
	}
	if length == 0 {
		return nil, nil
	}
	packet, err := readBytes(r, int(length)-4)
	if err != nil {
		return nil, errCutOff
	}
	return packet, nil
}

// readPush reads up to the pack, and no byte more. It takes only what has one
// reading, so a signed push, whose commands stand in its certificate, is refused.
func readPush(r io.Reader) (p push, err error) {
	for {
		packet, err := readPacket(r)
		if err != nil {
			return p, err
		}
		if packet == nil {
			break
		}
		line, capabilities, hasCapabilities := strings.Cut(strings.TrimSuffix(string(packet), "\n"), "\x00")
		switch words := strings.Split(line, " "); {
		case len(words) == 2 && words[0] == "shallow" && isObjectID(words[1]) && !hasCapabilities:
		case line == "push-cert":
			return p, errors.New("it is signed")
		case len(words) != 3 || !isObjectID(words[0]) || len(words[1]) != len(words[0]) || !isObjectID(words[1]) || !isRef(words[2]),
			hasCapabilities && len(p.refs) > 0, strings.ContainsAny(capabilities, "\x00\n"):
			return p, errors.New("it has a line that is no command")
		default:
			p.refs, p.capabilities = append(p.refs, words[2]), append(p.capabilities, strings.Fields(capabilities)...)
		}
	}
	for slices.ContainsFunc(p.capabilities, func(c string) bool { return strings.HasPrefix(c, "push-options") }) {
		packet, err := readPacket(r)
		if packet == nil || err != nil {
			return p, err
		}
		p.options = append(p.options, string(packet))
	}
	return p, nil
}

func isObjectID(word string) bool {
	return (len(word) == 40 || len(word) == 64) && strings.Trim(word, "0123456789abcdef") == ""
}

// isRef refuses a name that could lead to another ref.
func isRef(name string) bool {
	return strings.HasPrefix(name, "refs/") && !strings.Contains(name, "..") && !strings.Contains(name+"/", "//") &&
		!strings.Contains(name, "/.") && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) })
}

// forbidden returns the reason for each ref, or nil if the whole push may pass.
func (c *granted) forbidden(p push) (reasons []string) {
	allowed := func(ref string) bool {
		return slices.ContainsFunc(c.Push, func(pattern string) bool { return matchStars(pattern, ref) })
	}
	// With these a forge merges the branch, or publishes the repository.
	option := slices.IndexFunc(p.options, func(option string) bool {
		name, _, _ := strings.Cut(strings.ToLower(option), "=")
		return slices.ContainsFunc([]string{"auto_merge", "merge_when", "submit", "repo."}, func(word string) bool { return strings.Contains(name, word) })
	})
	if option < 0 && !slices.ContainsFunc(p.refs, func(ref string) bool { return !allowed(ref) }) {
		return nil
	}
	for _, ref := range p.refs {
		reason := "another ref of this push is not allowed"
		switch {
		case len(c.Push) == 0:
			reason = "credential " + c.Name + " allows no push"
		case !allowed(ref):
			reason = "credential " + c.Name + " may push only " + strings.Join(c.Push, ", ")
		case option >= 0:
			reason = "credential " + c.Name + " may not use the push option " + p.options[option]
		}
		reasons = append(reasons, signature+text.Line(reason, 200))
	}
	return reasons
}

// checkPush reads the head of a push and puts it back. If it returns false, it has answered.
func (c *granted) checkPush(w http.ResponseWriter, r *http.Request) bool {
	var head bytes.Buffer
	p, err := readPush(io.TeeReader(io.LimitReader(r.Body, maxPushHead), &head))
	reasons := c.forbidden(p)
	if err == nil && reasons == nil {
		if len(p.refs) == 0 { // git's probe; what follows has not been judged
			setBody(r, head.Bytes())
		} else {
			r.Body = body{io.MultiReader(&head, r.Body), r.Body}
		}
		return true
	}
	_, _ = io.Copy(io.Discard, r.Body) // git reads no answer before it has sent its pack
	has := func(capability string) bool { return slices.Contains(p.capabilities, capability) }
	switch {
	case err != nil:
		answer(w, http.StatusForbidden, fmt.Sprintf("credential %s has push rules, and this push cannot be checked: %v", c.Name, err))
	case !has("report-status") && !has("report-status-v2"):
		http.Error(w, strings.Join(slices.Compact(reasons), "\n"), http.StatusForbidden)
	default:
		w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
		writeReport(w, p.refs, reasons, has("side-band-64k"))
	}
	return false
}

// writeReport refuses each ref as a server would, so that git shows the reason beside it.
func writeReport(w io.Writer, refs, reasons []string, banded bool) {
	const flush = "0000"
	packet := func(content string) string { return fmt.Sprintf("%04x%s", len(content)+4, content) }
	send := func(data string) {
		if banded {
			data = packet("\x01" + data)
		}
		fmt.Fprint(w, data)
	}
	send(packet("unpack ok\n"))
	for i, ref := range refs {
		send(packet(fmt.Sprintf("ng %.4096s %s\n", ref, reasons[i])))
	}
	send(flush)
	if banded {
		fmt.Fprint(w, flush)
	}
}

// checkFetch makes sure that a body starts as git's does, and not as an API's.
func checkFetch(r *http.Request) error {
	var head bytes.Buffer
	_, err := readPacket(io.TeeReader(r.Body, &head))
	r.Body = body{io.MultiReader(&head, r.Body), r.Body}
	return err
}
