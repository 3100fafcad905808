// Package sshfiles makes a sandbox's ~/.ssh from the host's: its aliases, its
// known hosts and the public halves of its keys. It never reads a private key.
package sshfiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
	"sylph-sbx/overlay"
)

const (
	maxFile     = 8 << 20
	maxIncludes = 256
	maxKeys     = 32
)

// kept are the keywords that say where to connect and whom to expect there.
// The rest run programs, name files of the host, or may hold a secret.
var kept = []string{
	"hostname", "user", "port", "hostkeyalias", "proxyjump", "stricthostkeychecking",
	"hostkeyalgorithms", "pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes", "kexalgorithms", "ciphers", "macs",
	"connecttimeout", "serveraliveinterval", "serveralivecountmax",
}

// Files are the contents of a ~/.ssh, by name.
type Files map[string][]byte

// SetProxyCommand sends each connection that has no ProxyJump through a
// command, but for those to the sandbox's own loopback.
func (f Files) SetProxyCommand(command string) {
	f.add("config", "Match !host localhost,127.0.0.1,::1\nProxyCommand "+command)
}

func (f Files) add(name, lines string) { f[name] = append(f[name], lines+"\n"...) }

// reader flattens the host's config files into one.
type reader struct {
	home               string
	untrusted          []string
	files              Files
	includes           int
	keys               []string
	agents, hostAgents []string // for every host, and for some
	hostLists          []string // files of known hosts
}

// FromHost reads the user's files and the system's, which lie in etc. It
// follows no link in the folders that jobs can write. The agents are the sockets
// that ssh would use, or variables such as $SSH_AUTH_SOCK, the most general first.
func FromHost(home, etc string, writable []string) (_ Files, agents []string, _ error) {
	own := filepath.Join(home, ".ssh")
	r := &reader{home: home, untrusted: writable, files: Files{}, hostLists: []string{own + "/known_hosts", etc + "/ssh_known_hosts"}}
	for _, file := range []string{own + "/config", etc + "/ssh_config"} {
		if err := r.include(file, filepath.Dir(file), everyHost); err != nil {
			return nil, nil, err
		}
	}
	for _, file := range r.hostLists {
		hosts, err := r.read(file)
		if err != nil {
			return nil, nil, err
		}
		r.files.add("known_hosts", hosts)
	}
	return r.files, slices.Concat(r.agents, []string{"$SSH_AUTH_SOCK"}, r.hostAgents), nil
}

// PublicKey returns the one line of a file that holds a public key, or "".
func PublicKey(file string, writable []string) string {
	line, err := (&reader{untrusted: writable}).read(file)
	if line = strings.TrimSpace(line); err != nil || strings.Contains(line, "\n") || !strings.Contains(line, " AAAA") {
		return ""
	}
	return line
}

// read takes what is absent, closed to us or no regular file for an empty one.
func (r *reader) read(file string) (string, error) {
	file, err := overlay.Resolve(file, r.untrusted...)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return "", nil
	}
	content, err := untrusted.ReadFile(untrusted.NoLinks, file, maxFile)
	if errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return string(content), err
}

const (
	everyHost = "Host *"
	noHost    = "Host !*"
)

// include copies a config file, whose first lines belong to the block that
// included it. Relative includes start at dir.
func (r *reader) include(file, dir, outer string) error {
	if r.includes++; r.includes > maxIncludes {
		return fmt.Errorf("%s: more than %d files are included; does one include itself?", text.Path(file), maxIncludes)
	}
	content, err := r.read(file)
	if err != nil {
		return err
	}
	block := outer
	r.files.add("config", block)
	for line := range strings.Lines(content) {
		keyword, arguments := split(line)
		switch {
		case keyword == "host", keyword == "match":
			block = heading(keyword, arguments, outer)
			r.files.add("config", block)
		case block == noHost:
		case keyword == "include":
			if err := r.includeAll(arguments, dir, block); err != nil {
				return err
			}
		case keyword == "identityfile" && len(arguments) == 1:
			r.prefer(r.expand(arguments[0], r.home))
		case keyword == "identityagent" && len(arguments) == 1:
			r.addAgent(arguments[0], block)
		case keyword == "userknownhostsfile":
			r.trust(arguments)
		case slices.Contains(kept, keyword):
			r.files.add("config", keyword+quote(arguments))
		}
	}
	return nil
}

// heading starts a block that holds only where the outer one does. It switches
// off a block whose condition would run a program.
func heading(keyword string, arguments []string, outer string) string {
	runs := func(word string) bool {
		criterion, _, _ := strings.Cut(strings.TrimPrefix(word, "!"), "=")
		return strings.EqualFold(criterion, "exec")
	}
	if outer == noHost || keyword == "match" && slices.ContainsFunc(arguments, runs) {
		return noHost
	}
	if outer == everyHost {
		return keyword + quote(arguments)
	}
	return "match" + criteria(split(outer)) + criteria(keyword, arguments)
}

// criteria writes a block's condition so that a Match can join it with another.
func criteria(keyword string, arguments []string) string {
	if keyword == "host" {
		return quote([]string{"originalhost", strings.Join(arguments, ",")})
	}
	// ssh takes "all" only alone, or after "canonical" or "final".
	switch strings.ToLower(strings.Join(arguments, " ")) {
	case "all", "canonical all", "final all":
		return quote(arguments[:len(arguments)-1]) + " originalhost *"
	case "!all":
		return " !originalhost *"
	}
	return quote(arguments)
}

func (r *reader) includeAll(patterns []string, dir, block string) error {
	for _, pattern := range patterns {
		files, _ := filepath.Glob(r.expand(pattern, dir)) // like ssh, take a bad pattern to match nothing
		for _, file := range files {
			if err := r.include(file, dir, block); err != nil {
				return err
			}
		}
	}
	r.files.add("config", block)
	return nil
}

// prefer makes ssh offer that key of the agent's first, which is how an alias
// picks one of two accounts on a server.
func (r *reader) prefer(identity string) {
	public := PublicKey(strings.TrimSuffix(identity, ".pub")+".pub", r.untrusted)
	if public == "" {
		return
	}
	if !slices.Contains(r.keys, public) && len(r.keys) < maxKeys {
		r.keys = append(r.keys, public)
	}
	if number := slices.Index(r.keys, public); number >= 0 {
		name := fmt.Sprintf("agent-%d.pub", number+1)
		r.files[name] = []byte(public + "\n")
		r.files.add("config", "IdentityFile ~/.ssh/"+name)
	}
}

func (r *reader) addAgent(socket, block string) {
	switch {
	case socket == "none", socket == "":
		return
	case socket == "SSH_AUTH_SOCK":
		socket = "$" + socket
	case socket[0] != '$':
		socket = strings.ReplaceAll(r.expand(socket, r.home), "%i", strconv.Itoa(os.Getuid()))
	}
	if strings.EqualFold(block, everyHost) || strings.EqualFold(block, "match all") {
		r.agents = append(r.agents, socket)
	} else {
		r.hostAgents = append(r.hostAgents, socket)
	}
}

func (r *reader) trust(hostLists []string) {
	for _, file := range hostLists {
		if file = r.expand(file, r.home); !slices.Contains(r.hostLists, file) {
			r.hostLists = append(r.hostLists, file)
		}
	}
}

func (r *reader) expand(path, dir string) string {
	for _, home := range []string{"~/", "%d/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(path, home); ok {
			return filepath.Join(r.home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
