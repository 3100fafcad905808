package config

import (
	"strings"
	"testing"
)

func TestEnvFile(t *testing.T) {
	u := newUser(t)
	for file, want := range map[string]Secret{
		"A=1":                                "1",
		"\ufeff# note\r\n\r\nA=1\r\n":        "1",
		"  export\tA = 1  # note\n":          "1",
		"A=":                                 "",
		"A= # note":                          "",
		"A=two words#and=more":               "two words#and=more",
		"A=$HOME ${B} `c` $(d) \\n":          "$HOME ${B} `c` $(d) \\n",
		`A='$B \n # "c"' # note`:             `$B \n # "c"`,
		`A="$B \$ \"c\" \\ \n \d"`:           "$B $ \"c\" \\ \n \\d",
		"A=\"first\r\n# second\r\nB=c\"\r\n": "first\n# second\nB=c",
	} {
		vars, err := ReadEnvFile(u.write("env", file))
		u.must(err)
		equal(t, vars, []EnvVar{{"A", want, true}})
	}
	vars, err := ReadEnvFile(u.write("env", "FROM_HOST # a=b\nexport TOO\nqueue.url-1=x"))
	u.must(err)
	equal(t, vars, []EnvVar{{Name: "FROM_HOST"}, {Name: "TOO"}, {"queue.url-1", "x", true}})
}

func TestFaultsInEnvFiles(t *testing.T) {
	u := newUser(t)
	for file, want := range map[string]string{
		"A='1\n2'\nsk-hunter2": "~/env:3: the line is not NAME=VALUE",
		"A: hunter2":           "~/env:1: the line is not NAME=VALUE",
		"\nA=\"hunter2\nB=1":   "~/env:2: the value's quote is never closed",
		"A='a'hunter2":         "text follows the closing quote",
		"export A=1 B=hunter2": "~/env:1: the line exports several",
		"A=hunter2\x00":        "NUL",

		"A=" + strings.Repeat("hunter2", 20_000): "~/env:1: A is over the kernel's limit of 128 KiB",
	} {
		_, err := ReadEnvFile(u.write("env", file))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s and no value", file, err, want)
		}
	}
}

// FuzzEnvFile checks that whatever parses can be written out and read back.
func FuzzEnvFile(f *testing.F) {
	f.Add("# c\nexport A=1 # c\nB='x\ny'\nC=\"\\\"\\n\"\nD\n")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, data string) {
		vars, line, err := parseEnvFile(data)
		if err != nil && (line < 1 || line > 1+strings.Count(data, "\n")) {
			t.Fatalf("%v on line %d", err, line)
		}
		var written []string
		for _, v := range vars {
			if v.Literal {
				v.Name += `="` + quote.Replace(string(v.Value)) + `"`
			}
			written = append(written, v.Name)
		}
		again, _, err := parseEnvFile(strings.Join(written, "\n"))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, again, vars)
	})
}
