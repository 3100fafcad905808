package policy

import (
	"cmp"

	"sylph-sbx/internal/config"
)

// network says what the job may reach.
func (p *planner) network() error {
	p.Spec.Network.Mode = cmp.Or(p.Settings.Net, config.NetHost)
	return nil
}
