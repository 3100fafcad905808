package toolchain

import (
	"strings"
	"testing"

	"sylph-sbx/tests/assert"
)

// FuzzFilterINI checks that no line before a token, and no password, carries one through.
func FuzzFilterINI(f *testing.F) {
	f.Add("[global]\nindex-url =\n  https://a.example/simple?x=1,https://b.example ; old", "p@ss/w:rd")
	f.Add("//registry.example/:_authToken=abc", "")
	f.Fuzz(func(t *testing.T, before, password string) {
		const secret = "s3cr3t"
		// These end a URL, or its login, for the tools too.
		if strings.Contains(before+password, secret) || strings.ContainsAny(password, " \t\n\"'") || strings.Contains(password, "://") {
			return
		}
		file := before + "\n_authToken=" + secret + "\nregistry=https://me:" + password + secret + "@registry.example/\n"
		kept := string(assert.Must(filterINI([]byte(file), func(key, _ string) bool { return !isSecret(key) })))
		if strings.Contains(kept, secret) || !strings.HasSuffix(kept, "registry=https://registry.example/\n") {
			t.Errorf("%q became %q", file, kept)
		}
	})
}
