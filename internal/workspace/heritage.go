package workspace

import (
	"context"
	"fmt"
	"strings"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gitdir"
	"sylph-sbx/internal/store"
	"sylph-sbx/internal/text"
)

// heritage is what a clone takes over from a checkout on this host.
type heritage struct {
	settings []string // pairs of a key and a value for its config
	filters  []string // those that it lacks
	notices  []string
}

func (t target) heritage(repo gitdir.Repo, session *config.Settings) (h heritage) {
	if origin := reachable(shareable(repo.Origin), session); origin != "" {
		h.settings = append(h.settings, "remote.origin.url", origin)
	} else if session.SSH || len(session.UseCredentials) > 0 {
		h.notices = append(h.notices, text.Path(t.dir)+" has no remote with a URL, so the agent has nowhere to push; use handoff")
	}
	// The user's own config may choose these by the checkout's folder, which is not the clone's.
	identity, _ := t.git("config", "-z", "--get-regexp", `^(user|author|committer)\.(name|email)$`)
	for setting := range strings.FieldsFuncSeq(identity, isNUL) {
		key, value, _ := strings.Cut(setting, "\n")
		h.settings = append(h.settings, key, value)
	}
	h.filters = t.ownFilters()
	for _, name := range h.filters {
		h.settings = append(h.settings, "sylph-sbx.lackedFilter", name)
		h.notices = append(h.notices, fmt.Sprintf("the session lacks your checkout's git filter %s: handoff applies it, and a push of its files is refused",
			text.Line(name, 40)))
	}
	return h
}

// variables are those of configure.sh.
func (h heritage) variables() []config.EnvVar {
	guard := ""
	if len(h.filters) > 0 {
		guard = script("pre-push.sh")
	}
	return []config.EnvVar{variable("PUSH_GUARD", guard)}
}

// partialFilter returns the filter with which the checkout was cloned, if any.
func (t target) partialFilter() string {
	if filter := t.setting(`remote\..*\.partialclonefilter`); filter != "" || t.setting(`remote\..*\.promisor`) != "true" {
		return filter
	}
	return "blob:none"
}

// Caveats say where a clone of repo will not be what the user may expect.
func Caveats(ctx context.Context, dirs store.Dirs, session *config.Settings, repo string) []string {
	if !isLocal(repo) {
		if session.Net == "" || session.Net == config.NetHost {
			return nil
		}
		return []string{fmt.Sprintf("%s is cloned over the host's network; --net %s holds from then on", text.Path(repo), session.Net)}
	}
	t, err := openTarget(ctx, dirs, repo)
	if err != nil || t.dir != repo || session.Session.Branch != "" {
		return nil
	}
	if status, _ := t.inert().git("status", "--porcelain", "--no-renames", "--ignore-submodules=all"); status != "" {
		return []string{"the session starts from the last commit of " + text.Path(repo) + ", without your uncommitted changes; --here takes them along"}
	}
	return nil
}
