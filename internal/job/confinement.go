package job

import (
	"encoding/json"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/store"
)

// Inside returns the confinement of the sandbox that this process runs in, if any.
func Inside() (plan.Confinement, bool) {
	held, err := store.ReadRecord[plan.Confinement](plan.ConfinementPath)
	return held, err == nil
}

// fillConfinement fills the plan's file, now that it is known what holds the caps.
func (j *Job) fillConfinement() {
	held := plan.Confinement{
		Profile: j.spec.Profile, Limits: j.spec.Limits, EnforcedBy: j.caps.enforcedBy, Net: j.spec.Network.Mode, Locks: j.spec.Locks,
	}
	for i, m := range j.spec.Mounts {
		if m.Dest == plan.ConfinementPath {
			j.spec.Mounts[i].Data, _ = json.Marshal(held)
		}
	}
}
