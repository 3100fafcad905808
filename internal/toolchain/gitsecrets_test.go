package toolchain

import (
	"strings"
	"testing"

	"sylph-sbx/internal/gitdir"
)

func TestRepoConfigLosesOnlyItsSecrets(t *testing.T) {
	for _, content := range []string{
		"[remote \"origin\"]\nurl = https://ci:hush@example.org/a.git",
		"[remote \"origin\"]\npushurl = https://hush_0123456789abcdefghij@example.org/a.git",
		"[remote \"origin\"]\n\t# url = https://ci:hush@example.org/a.git",
		"[http \"https://example.org/\"]\r\nextraHeader = AUTHORIZATION: basic hush\r\n",
		"[http]\nproxy = http://me:hush@proxy:3128",
		"[url \"https://x:hush@example.org/\"]\ninsteadOf = git@example.org:",
		"[lfs \"https://x:hush@example.org/lfs\"]\naccess = basic",
		"[credential]\nhelper = \"!f() { echo password=hush; }; f\"",
		"[github]\ntoken = hush",
		"[http]\nproxy = me:hush@proxy:3128",
		"[remote \"origin\"]\nurl = https://example.org/ghp_hush0123456789abcdefghij/a.git",
		"[alias]\nrelease = !publish glpat-hush0123456789abcdef",
		"[alias]\nci = !curl -s -u 'me:hush' https://ci.example.org/build",
		"[core]\nsshCommand = sshpass -p hush ssh",
		"[alias]\nship = !deploy --password hush",
	} {
		clean, found := RepoConfig(gitdir.Config{Content: "[core]\nbare = false\n" + content})
		if !found || strings.Contains(string(clean), "hush") || !strings.Contains(string(clean), "bare") {
			t.Errorf("%q gives %q, %v", content, clean, found)
		}
	}
	for _, content := range []string{
		"[remote \"origin\"]\nurl = https://jane@example.org/a.git\npushurl = ssh://git@example.org/a.git",
		"[user]\nsigningKey = ABCD\n[trailer \"sign\"]\nkey = Signed-off-by\n# the key to it = none",
		"[credential]\nhelper = \"!f() { echo password=$TOKEN; }; f\"\n[alias]\nauth = log --author=me",
		"[alias]\nup = push -u origin:main\nl = log -p main\nci = !curl -u me:$PASSWORD https://ci.example.org",
		"[branch \"auth-token\"]\nmerge = refs/heads/auth-token",
		"[branch \"a\"]\nmerge = refs/heads/sk-mend-the-login-page\nremote = git@example.org:22",
	} {
		if _, found := RepoConfig(gitdir.Config{Content: content}); found {
			t.Errorf("%q is taken for a secret", content)
		}
	}
}
