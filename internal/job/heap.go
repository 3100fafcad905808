package job

import (
	"fmt"
	"strings"

	"sylph-sbx/internal/config"
)

// heapVariables tell runtimes of the memory cap where they would not find it. The
// JVM, Node and .NET read a scope's cgroup, and Go reads none. The job's own
// settings win.
func (j *Job) heapVariables() (env []string) {
	limit := j.Limits().Memory
	if limit == 0 {
		return nil
	}
	if j.getenv("GOMEMLIMIT") == "" {
		env = append(env, fmt.Sprintf("GOMEMLIMIT=%dMiB", limit>>20*9/10))
	}
	if j.caps.enforcedBy != config.EnforceWatchdog || limit >= j.spec.Host.Memory/2 {
		return env // their defaults fit, and the JVM would print a line for its variable
	}
	inFront := func(name, options string) {
		env = append(env, name+"="+strings.TrimSpace(options+" "+j.getenv(name)))
	}
	inFront("JAVA_TOOL_OPTIONS", fmt.Sprintf("-XX:MaxRAM=%dm -XX:MaxRAMPercentage=65", limit>>20))
	if heap := limit >> 20 * 3 / 4; heap < 4096 { // which is Node's own limit
		inFront("NODE_OPTIONS", fmt.Sprint("--max-old-space-size=", heap))
	}
	if j.getenv("DOTNET_GCHeapHardLimit") == "" {
		env = append(env, fmt.Sprintf("DOTNET_GCHeapHardLimit=%#x", limit/4*3))
	}
	return env
}
