package toolchain

import (
	"strings"
	"testing"

	"sylph-sbx/internal/gitdir"
)

func TestAProjectsSettingsLoseTheirTokens(t *testing.T) {
	for _, file := range []gitdir.Config{
		{Path: ".npmrc", Content: "\ufeff//r.example/:_authToken=hush-hush\r\nregistry=https://r.example/kept\r\n"},
		{Path: ".npmrc", Content: "registry=https://me:hush@r.example/kept"},
		{Path: ".npmrc", Content: "fund=kept\n# was ghp_hush0123456789abcdefghij"},
		{Path: ".yarnrc.yml", Content: "npmScopes:\n  kept:\n    npmAuthToken: hush-hush\n"},
		{Path: "bunfig.toml", Content: "[install]\nregistry = { url = 'https://r.example/kept', token = 'hush-hush' }"},
		{Path: ".bundle/config", Content: "BUNDLE_PATH: \"kept\"\nBUNDLE_GEMS__EXAMPLE__ORG: \"me:hush-hush\"\n"},
		{Path: ".cargo/config.toml", Content: "[registries.kept]\ntoken = 'hush-hush'"},
		{Path: "auth.json", Content: `{"github-oauth": {"forge.example": "hush-hush"}, "kept": {}}`},
		{Path: "NuGet.Config", Content: `<configuration><kept/><packageSourceCredentials><a><add key="ClearTextPassword" value="hush"/></a>` +
			`</packageSourceCredentials></configuration>`},
	} {
		if clean, found := ProjectSettings(file); !found || strings.Contains(string(clean), "hush") || !strings.Contains(string(clean), "kept") {
			t.Errorf("%q gives %q, %v", file.Content, clean, found)
		}
	}
}

func TestAProjectsSettingsWithNoTokenAreLeftAlone(t *testing.T) {
	for _, file := range []gitdir.Config{
		{Path: ".npmrc", Content: "//r.example/:_authToken=${NPM_TOKEN}\nauth-type=legacy\nalways-auth=true\n@a:registry=https://r.example/@a/"},
		{Path: ".npmrc", Content: "keyfile=./certs/client.pem\nregistry=https://me:${PASSWORD}@r.example"},
		{Path: ".yarnrc.yml", Content: "plugins:\n  - checksum: 5e73a1acbb9741fce1e8335e243c9480\n    spec: \"@yarnpkg/plugin\"\n"},
		{Path: ".bundle/config", Content: "BUNDLE_PATH: \"vendor/bundle\"\nBUNDLE_WITHOUT: \"development:test\"\n"},
		{Path: "NuGet.Config", Content: `<configuration><add key="ClearTextPassword" value="%PASSWORD%"/></configuration>`},
		{Path: "uv.toml", Content: "not toml ["},
	} {
		if _, found := ProjectSettings(file); found {
			t.Errorf("%q is taken for a secret", file.Content)
		}
	}
}
