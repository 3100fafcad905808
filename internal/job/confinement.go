package job

import (
	"encoding/json"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/store"
	"sylph-sbx/overlay"
	"sylph-sbx/scope"
)

// confinementPath is in a folder that only root could make on a host, so unlike
// a variable it is never there by accident.
const confinementPath = "/run/sylph-sbx/job.json"

// Confinement is what holds inside a sandbox, for a sylph-sbx that is run there.
type Confinement struct {
	Profile    string
	Limits     scope.Limits
	EnforcedBy config.Enforce
	Net        config.NetMode
}

// Inside returns the confinement of the sandbox that this process runs in, if any.
func Inside() (Confinement, bool) {
	held, err := store.ReadRecord[Confinement](confinementPath)
	return held, err == nil
}

func (j *Job) confinementFile() overlay.Mount {
	data, _ := json.Marshal(Confinement{j.spec.Profile, j.spec.Limits, j.caps.enforcedBy, j.spec.Network.Mode})
	return overlay.Mount{Phase: overlay.Runtime, Kind: overlay.File, Dest: confinementPath, Data: data, Rule: "sylph-sbx"}
}
