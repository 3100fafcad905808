package job

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"sylph-sbx/internal/config"
)

// environment looks up the values that a Spec only names.
func environment(variables []config.EnvVar) []string {
	var env []string
	for _, v := range variables {
		prefix, isPrefix := strings.CutSuffix(v.Name, "*")
		switch value, set := os.LookupEnv(v.Name); {
		case v.Literal:
			env = append(env, v.Name+"="+string(v.Value))
		case isPrefix:
			env = append(env, slices.DeleteFunc(os.Environ(), func(entry string) bool {
				return !strings.HasPrefix(entry, prefix)
			})...)
		case set:
			env = append(env, v.Name+"="+value)
		}
	}
	return env
}

// getenv returns a variable as the job's processes will have it.
func (j *Job) getenv(name string) string {
	for _, entry := range slices.Backward(j.env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// environmentFor returns the whole environment of a process, each name once.
func (j *Job) environmentFor(dir string, own []string) []string {
	var env []string
	position := map[string]int{}
	if dir == j.spec.Dir {
		dir = cmp.Or(j.spec.PWD, dir)
	}
	for _, entry := range slices.Concat(j.env, j.heapVariables(), j.gitEnvironment(), []string{"PWD=" + dir}, own) {
		name, _, _ := strings.Cut(entry, "=")
		if at, seen := position[name]; seen {
			env[at] = entry
		} else {
			position[name], env = len(env), append(env, entry)
		}
	}
	return env
}

// gitEnvironment numbers our settings after any that the user passed in this way.
func (j *Job) gitEnvironment() []string {
	var env []string
	count, _ := strconv.Atoi(j.getenv("GIT_CONFIG_COUNT"))
	for _, setting := range j.spec.GitConfig {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting.Key),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting.Value),
			fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+1))
		count++
	}
	return env
}
