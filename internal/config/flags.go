package config

import (
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// Request is what a command line asks for. It is plain data, so that a
// session can store it and load the config anew.
type Request struct {
	Dir     string // the caller's folder, where a flag's relative path starts
	Project string // where the project file may be, unless --project says otherwise
	Flags   []Flag // in the order typed
}

// Flag is one flag, named without its dashes. A switch has the value "true".
type Flag struct {
	Name  string
	Value Secret
}

// AddRunFlags adds the flags that shape a sandbox.
func AddRunFlags(flags *pflag.FlagSet, request *Request) {
	addFlags(flags, request, runKeys(new(Settings)))
	flags.VarPF(recorder{request: request, flag: string(Whitelist)}, string(Whitelist), "",
		"hide the host but for what the job needs (the default)").NoOptDefVal = "true"
	flags.VarPF(recorder{request: request, flag: string(Blacklist)}, string(Blacklist), "",
		"show the host read-only but for known secrets").NoOptDefVal = "true"
}

// AddSessionFlags adds the flags that only a session takes.
func AddSessionFlags(flags *pflag.FlagSet, request *Request) {
	addFlags(flags, request, sessionKeys(new(Session)))
}

// AddFileFlags adds only the flags that choose what is loaded.
func AddFileFlags(flags *pflag.FlagSet, request *Request) {
	keys := runKeys(new(Settings))
	addFlags(flags, request, []key{*findKey(keys, keyProfile), *findKey(keys, keyConfig), *findKey(keys, keyNoConfig)})
}

// AddResumeFlags adds the flags that may differ from one start of a session to the next.
func AddResumeFlags(flags *pflag.FlagSet, request *Request) {
	addFlags(flags, request, slices.DeleteFunc(newSchema(new(Settings)).top, func(k key) bool { return !k.resume }))
}

// AddResizeFlags adds the caps that a running job can be given.
func AddResizeFlags(flags *pflag.FlagSet, request *Request) {
	keys := runKeys(new(Settings))
	caps := []key{*findKey(keys, "memory"), *findKey(keys, "cpus"), *findKey(keys, "tasks")}
	for i := range caps {
		caps[i].fallback = ""
	}
	addFlags(flags, request, caps)
}

// Nesting says what becomes of the flag inside a sandbox.
func (f Flag) Nesting() Nesting {
	switch {
	case f.Name == string(Blacklist), f.Name == "git" && GitMode(f.Value) == GitWritable:
		return NestIdle
	case f.Name == "ssh" && f.Value != "true": // it cannot take the agent away
		return NestRefused
	}
	if k := findFlag(runKeys(new(Settings)), f.Name); k != nil {
		return k.nest
	}
	return NestRefused
}

func findFlag(keys []key, flag string) *key {
	if i := slices.IndexFunc(keys, func(k key) bool { return k.flag == flag }); i >= 0 {
		return &keys[i]
	}
	return nil
}

func addFlags(flags *pflag.FlagSet, request *Request, keys []key) {
	for _, k := range keys {
		if k.flag == "" {
			continue
		}
		if k.fallback != "" {
			k.help += " (default: " + k.fallback + ")"
		}
		flag := flags.VarPF(recorder{request, k.flag, k.arg}, k.flag, "", k.help)
		if k.arg == "" {
			flag.NoOptDefVal = "true"
		}
	}
}

// A recorder keeps a flag for Load to judge: pflag's own errors repeat the
// value, which may be a secret.
type recorder struct {
	request   *Request
	flag, arg string
}

func (r recorder) Set(value string) error {
	r.request.Flags = append(r.request.Flags, Flag{r.flag, Secret(value)})
	return nil
}

func (recorder) String() string { return "" }

func (r recorder) Type() string {
	if r.arg == "" {
		return "bool"
	}
	return r.arg
}

func (s schema) flagEntry(flag Flag, dir string) (*entry, error) {
	e := &entry{text: string(flag.Value), origin: origin{name: "--" + flag.Name, dir: dir}}
	if mode := Mode(flag.Name); mode == Whitelist || mode == Blacklist {
		if e.text != "true" {
			return e, fmt.Errorf("%s takes no value", e.origin)
		}
		e.key, e.text = "mode", flag.Name
		return e, nil
	}
	if k := findFlag(s.top, flag.Name); k != nil {
		e.key = k.name
		return e, s.set(e)
	}
	return e, fmt.Errorf("unknown flag %s", e.origin)
}
