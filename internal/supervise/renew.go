package supervise

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sylph-sbx/internal/config"
	"sylph-sbx/internal/filelock"
	"sylph-sbx/internal/host"
	"sylph-sbx/internal/job"
	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/policy"
	"sylph-sbx/internal/session"
	"sylph-sbx/internal/store"
)

const renewalLimit = time.Minute

// renewLogin has the vendor's CLI renew an expired login, in a sandbox with
// nothing of the agent's. Whether it worked shows in the login's file.
func renewLogin(ctx context.Context, dirs store.Dirs, setup *session.Setup) error {
	renewal, known := setup.Agent.Renewal(setup.API)
	if !known {
		return nil
	}
	// A refresh token works once, so sessions take turns.
	lock, err := filelock.Wait(ctx, filepath.Dir(setup.API.Key.File), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Close()
	if setup.API.Renewed() {
		return nil
	}
	planned, err := policy.Resolve(policy.Request{
		Purpose: policy.Helper, Host: host.Read(), Dirs: dirs, Argv: renewal.Argv, Own: renewal.Mounts,
		Settings: &config.Settings{Net: config.NetAllowlist, AllowHosts: []string{renewal.Host}, Env: setup.Settings.Env},
		Help:     policy.Help{Reach: policy.LikeSession, Timeout: renewalLimit},
	})
	if err != nil {
		return err
	}
	stdin, questions, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	answers, stdout := io.Pipe()
	defer stdout.Close()
	go func() {
		_, _ = questions.WriteString(renewal.Input) // it may have ended
		lines := bufio.NewScanner(answers)
		for lines.Scan() && !strings.HasPrefix(lines.Text(), renewal.Answer) {
			continue
		}
		questions.Close()
		_, _ = io.Copy(io.Discard, answers)
	}()
	// Ended halfway, it could lose the new refresh token.
	_, err = job.Run(context.WithoutCancel(ctx), planned, job.Tell(func(plan.Note) {}),
		job.Command{Env: []string{renewal.Env}, Stdin: stdin, Stdout: stdout, Stderr: io.Discard})
	return err
}
