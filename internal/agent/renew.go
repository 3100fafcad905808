package agent

import (
	"slices"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/overlay"
)

// Renewal is a run of a vendor's own CLI that renews a login, and does nothing else.
type Renewal struct {
	Argv   []string
	Host   string // the one that it needs
	Input  string // stdin, which must stay open until
	Answer string // a line of stdout starts with this

	Env    string
	Mounts []overlay.Mount // the host's folder of the CLI, and the CLI
}

// Renewal returns how the model's login is renewed, if it is the host's and its vendor documents a way.
func (a *Agent) Renewal(model *gateway.Model) (r Renewal, ok bool) {
	r = a.vendor.api.renewal
	// The host's CLI is the one that the user trusts with the login, not an image's.
	program, err := a.programIn(nil)
	if err != nil || r.Argv == nil || model.Key.File != a.hostLogin() {
		return r, false
	}
	r.Argv, r.Env = slices.Concat(program.argv, r.Argv), a.vendor.folderEnv+"="+statePath
	// The whole folder, since the CLI saves by a rename. With the file alone it
	// would spend the refresh token and lose the new one.
	r.Mounts = append([]overlay.Mount{StateMount(a.hostFolder())}, program.mounts...)
	return r, true
}
