package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sylph-sbx/internal/gateway"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/overlay"
)

// network is a job's gateway, once it has one.
type network struct{ gateway *gateway.Gateway }

// Gateway returns the job's gateway. Every running job has one.
func (j *Job) Gateway() *gateway.Gateway { return j.network.gateway }

// connect runs once the sandbox is up, since the gateway's port is chosen in it.
func (j *Job) connect(context.Context) error {
	if err := j.checkSecretFiles(); err != nil {
		return err
	}
	g, err := gateway.Start(j.spec.Network, j.sandbox, gateway.Options{Model: j.spec.Model, Refused: j.observer.Refused})
	if err != nil {
		return err
	}
	j.network.gateway = g
	j.afterEnd = append(j.afterEnd, g.Close)
	noProxy := cmp.Or(j.getenv("no_proxy"), j.getenv("NO_PROXY"))
	j.env = append(j.env, g.Env(noProxy)...)
	if j.spec.Model != nil {
		j.spec.Argv, j.env = g.FillModelURL(j.spec.Argv), g.FillModelURL(j.env)
	}
	j.spec.GitConfig = slices.Clip(j.spec.GitConfig) // the caller may start the spec again
	g.GitConfig(noProxy, func(key, value string) {
		j.spec.GitConfig = append(j.spec.GitConfig, plan.GitSetting{Key: key, Value: value})
	})
	return nil
}

// checkSecretFiles refuses a secret behind a link that a job can replace: the
// gateway reads the file at each request, and would send out any other instead.
func (j *Job) checkSecretFiles() error {
	var files []string
	for _, c := range j.spec.Network.Credentials {
		files = append(files, c.File)
	}
	if m := j.spec.Model; m != nil && m.Key.File != "" {
		files = append(files, m.Key.File)
	}
	for _, file := range files {
		if _, err := overlay.Resolve(file, j.spec.Untrusted()...); err != nil {
			return fmt.Errorf("cannot use the secret in %s: %w", text.Path(file), err)
		}
	}
	return nil
}

func (n network) report() gateway.Report {
	if n.gateway == nil {
		return gateway.Report{}
	}
	return n.gateway.Report()
}
