package job

import (
	"context"
	"errors"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/gateway"
)

// network is a job's gateway.
type network struct{}

// connect runs once the sandbox is up. It may add to j.env and j.spec.GitConfig.
func (j *Job) connect(context.Context) error {
	if mode := j.spec.Network.Mode; mode == config.NetPublic || mode == config.NetAllowlist {
		return errors.New("this build has no gateway")
	}
	return nil
}

func (network) report() gateway.Report { return gateway.Report{} }
