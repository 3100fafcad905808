package toolchain

import (
	"strings"
	"testing"

	"sylph-sbx/internal/gitdir"
)

func TestAProjectsSettingsLoseOnlyTheirLogins(t *testing.T) {
	npm := "npm_" + strings.Repeat("hush", 9)
	for content, want := range map[string]string{
		"\ufeff//r.example/:_authToken=hush\r\nalways-auth=true\r\n": "always-auth=true\r\n",
		"# _auth = hush\n//o.example/:_authToken=${TOKEN}\n":         "//o.example/:_authToken=${TOKEN}\n",
		"fund=false # was " + npm:                                    "fund=false # was " + leftOut,
		`"//r.example/:_authToken" "hush"`:                           "",
		"index-url = https://me:aHVzaA==@r.example/simple":           "index-url = https://r.example/simple",
		"index-url = https://me:hu$h@r.example/?cuda=12":             "index-url = https://r.example/?cuda=12",
		"registry=https://r.example/x7Kq2Zp9Lm4Rv8Tw/npm/":           "registry=https://r.example/" + leftOut + "/npm/",
		"registry=https://r.example/?token=hush":                     "registry=https://r.example/?token=" + leftOut,
		"a:\n  npmAuthIdent: \"me:hush\"\n  npmAlwaysAuth: true\n":   "a:\n  npmAlwaysAuth: true\n",
		"[registries.a]\ntoken = 'Bearer hush'\n":                    "[registries.a]\n",
		"registry = { url = 'https://r.example', token = 'hush' }":   "registry = { url = 'https://r.example', token = '" + leftOut + "' }",
		"BUNDLE_PATH: \"a\"\nBUNDLE_R__EXAMPLE: \"me:hush\"\n":       "BUNDLE_PATH: \"a\"\n",
		`<add key="ClearTextPassword" value="hush"/>`:                `<add key="ClearTextPassword" value="` + leftOut + `"/>`,
	} {
		if clean, found := ProjectSettings(gitdir.Config{Content: content}); !found || string(clean) != want {
			t.Errorf("%q gives %q, %v", content, clean, found)
		}
	}
}

func TestAProjectsSettingsWithNoLoginAreLeftAlone(t *testing.T) {
	for _, content := range []string{
		"//r.example/:_authToken=${NPM_TOKEN}\nauth-type=legacy\nkeyfile=certs/client.pem\n@a:registry=https://r.example/@a/",
		"registry=https://me:${PASSWORD}@r.example\nnpm_config_something_that_is_forty_bytes=1",
		"plugins:\n  - checksum: 5e73a1acbb9741fce1e8335e243c9480\n    spec: \"@yarnpkg/plugin\"\n",
		"BUNDLE_PATH: \"vendor/bundle\"\nBUNDLE_WITHOUT: \"development:test\"\n",
		`<add key="ClearTextPassword" value="%PASSWORD%"/>`,
		"credential-provider = 'cargo:token'\n[alias]\ntest-auth = 'test -p auth'\n[env]\nSORT_KEY = 'created_at'",
		"[source.\"git+https://forge.example/a/b?rev=5e73a1acbb9741fce1e8\"]\ncache-keys = ['pyproject.toml']",
	} {
		if clean, found := ProjectSettings(gitdir.Config{Content: content}); found {
			t.Errorf("%q gives %q", content, clean)
		}
	}
}
