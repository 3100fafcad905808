package supervise

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"sylph-sbx/internal/job"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// What --protect names is copied before the agent's first turn, to a folder that
// the agent never sees. A check gets a sandbox of its own, with a copy of that
// bound over the agent's version. The scripts here run in yet another sandbox,
// while no process of the agent's lives, since a work tree is hostile input.
const (
	keptDest    = "/.sylph-protected"
	maxManifest = 64 << 20

	keeperStart = `set -e; PATH=/usr/bin:/bin:$PATH; kept=` + keptDest + `
list() { find "./$1" -name __pycache__ -prune -o -type f -exec sha256sum {} + -o ! -type d -print; }
`
	// keep ID PATH
	keepScript = `keep() {
	[ ! -e "$kept/$1.list" ] || return 0
	if [ ! -e "./$2" ]; then
		above=$2; until [ -d "./$above" ]; do above=$(dirname "./$above"); done
		echo "--protect $2: there is no such path; $above has:" $(ls -A "./$above") >&2; exit 1
	elif [ "$(realpath "./$2")" != "$(pwd -P)/$2" ]; then
		echo "--protect $2: a link leads elsewhere; name $(realpath "./$2")" >&2; exit 1
	fi
	rm -rf "$kept/$1"; cp -RP "./$2" "$kept/$1"
	list "$2" >"$kept/new"; mv "$kept/new" "$kept/$1.list"
}
`
	// lay ID PATH prints what is there now, and makes sure that the path is a mount
	// point of the right kind. The copy has new times, so that no build takes what
	// was made from the agent's version for up to date.
	layScript = `chmod -R u+rwX "$kept/check" 2>/dev/null || true; rm -rf "$kept/check"; mkdir "$kept/check"
lay() {
	list "$2" 2>/dev/null || true
	cp -RP "$kept/$1" "$kept/check/$1"
	at=. rest=$2/
	while [ -n "$rest" ]; do
		at=$at/${rest%%/*} rest=${rest#*/} kind=-d
		[ -n "$rest" ] || [ -d "$kept/$1" ] || kind=-f
		if [ -L "$at" ] || [ ! $kind "$at" ]; then
			printf '%s\n' "$at" >>"$kept/made"; echo "$aside" >"$kept/aside"
			if [ -L "$at" ] || [ -e "$at" ]; then mv "$at" "$at$aside"; fi
			if [ $kind = -d ]; then mkdir "$at"; else : >"$at"; fi
		fi
	done
}
`
	// It takes away only empty things, and so is safe after a crash at any point.
	restoreScript = `if [ -e "$kept/made" ]; then
	was=$(cat "$kept/aside" || true)
	sort -r "$kept/made" | while IFS= read -r at; do
		if [ -L "$at" ]; then continue; elif [ -d "$at" ]; then rmdir "$at" || continue; elif [ ! -s "$at" ]; then rm -f "$at"; else continue; fi
		if [ -L "$at$was" ] || [ -e "$at$was" ]; then mv "$at$was" "$at"; fi
	done
	rm "$kept/made"
fi
`
)

func (s *supervisor) keptDir() string { return s.dir.File("protected") }

func keptID(path string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(path))) }

// callEach is a line of shell for each protected path.
func (s *supervisor) callEach(function string) (script string) {
	for _, path := range s.setup.Settings.Session.Protect {
		script += text.Quote(function, keptID(path), path) + "\n"
	}
	return script
}

// keepProtected copies the protected paths of which there is no copy yet.
func (s *supervisor) keepProtected() error {
	if len(s.setup.Settings.Session.Protect) == 0 {
		return nil
	}
	if err := os.MkdirAll(s.keptDir(), 0o700); err != nil {
		return err
	}
	return s.runKeeper(restoreScript+keepScript+s.callEach("keep"), io.Discard)
}

// openForCheck replaces the agent's sandbox, and with it its processes, home and /tmp.
func (s *supervisor) openForCheck() error {
	s.closeJob()
	present := &text.Head{Limit: maxManifest}
	if err := s.runKeeper("aside=.aside-"+rand.Text()[:8]+"\n"+layScript+s.callEach("lay"), present); err != nil {
		return err
	}
	var kept []byte
	launch := s.launch
	launch.Shares = slices.Clip(launch.Shares)
	for _, protected := range s.setup.Settings.Session.Protect {
		list, err := os.ReadFile(path.Join(s.keptDir(), keptID(protected)+".list"))
		if err != nil {
			return err
		}
		kept = append(kept, list...)
		launch.Shares = append(launch.Shares, session.Share{
			Source: path.Join(s.keptDir(), "check", keptID(protected)), Dest: path.Join(s.setup.Plan.Spec.Dir, protected),
		})
	}
	s.noteTampering(differences(string(kept), present.String()))
	planned, err := launch.Resolve(s.Dirs, session.BesideAgent(s.setup.Settings, s.record), s.record)
	if err == nil {
		err = s.openJob(planned)
	}
	s.transition(checking, "") // it may have been queued
	return err
}

// closeCheck gives the agent, and the hooks, the work tree as the agent left it.
func (s *supervisor) closeCheck() {
	s.closeJob()
	if _, err := os.Lstat(path.Join(s.keptDir(), "made")); err != nil {
		return
	}
	interrupted := s.interrupted
	s.interrupted = nil
	if err := s.runKeeper(restoreScript, io.Discard); err != nil {
		s.noteFailure("protect-failed", "what stood in a protected path's place is still set aside: "+err.Error())
	}
	if interrupted != nil {
		s.interrupted = interrupted
	}
}

func (s *supervisor) noteTampering(paths []string) {
	if len(paths) == 0 {
		return
	}
	s.note("tampered", "the check does not see its changes to "+strings.Join(paths[:min(len(paths), maxListed)], ", "))
	s.update(func(record *store.Session) {
		for _, path := range paths[:min(len(paths), maxListed)] {
			if path = text.Line(path, session.MaxDetail); !slices.Contains(record.Tampered, path) {
				record.Tampered = appendBounded(record.Tampered, path)
			}
		}
	})
}

// differences names the files whose lines are in only one of two lists.
func differences(before, after string) (paths []string) {
	sides := map[string]int{}
	for side, list := range []string{before, after} {
		for line := range strings.Lines(list) {
			sides[line] |= 1 << side
		}
	}
	for line, side := range sides {
		if _, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "./"); side != 3 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// runKeeper runs a script in a sandbox that has the copies, and that nobody can borrow.
func (s *supervisor) runKeeper(script string, stdout io.Writer) error {
	launch, request := s.launch, session.BesideAgent(s.setup.Settings, s.record)
	launch.Shares = append(slices.Clip(launch.Shares), session.Share{Source: s.keptDir(), Dest: keptDest})
	request.SkipQueue = true
	planned, err := launch.Resolve(s.Dirs, request, s.record)
	if err != nil {
		return err
	}
	complaint, command := &text.Tail{Limit: 4 << 10}, session.Script(keeperStart+script)
	command.Stdout, command.Stderr = stdout, complaint
	var result job.Result
	s.await(func(ctx context.Context) {
		result, err = job.Run(ctx, planned, observer{s, true}, command)
	})
	if err == nil && result.ExitCode != 0 {
		reason, _ := result.Explain("the copying for --protect", &planned.Spec, 0)
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(complaint.String())+"; "+reason, "; "))
	}
	return err
}
