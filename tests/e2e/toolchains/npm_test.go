package toolchains_test

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"sylph-sbx/tests/harness"
)

const addon = `#include <node_api.h>
NAPI_MODULE_INIT() { napi_value answer; napi_create_int32(env, 4242 - 42, &answer); return answer; }
`

func npmBuild(t *testing.T, e *harness.Env) {
	server, files := registry(t)
	archive := tarball(t, map[string]string{
		"package/package.json": `{"name": "addon", "version": "1.0.0", "main": "build/Release/addon.node"}`,
		"package/binding.gyp":  `{"targets": [{"target_name": "addon", "sources": ["addon.c"]}]}`,
		"package/addon.c":      addon,
	})
	sum := sha512.Sum512(archive)
	files["/addon/-/addon-1.0.0.tgz"] = string(archive)
	files["/addon"] = fmt.Sprintf(`{"name": "addon", "versions": {"1.0.0": {"name": "addon", "version": "1.0.0",
		"hasInstallScript": true, "dist": {"tarball": "%s/addon/-/addon-1.0.0.tgz", "integrity": "sha512-%s"}}}}`,
		server.URL, base64.StdEncoding.EncodeToString(sum[:]))
	headers := strings.TrimSpace(e.Sh(`node -p 'path.resolve(process.execPath, "../..")'`))
	e.Write("~/.npmrc", fmt.Sprintf("registry=%s/\n%s/:_authToken=%s\naudit=false\nupdate-notifier=false\nnodedir=%s\n",
		server.URL, strings.TrimPrefix(server.URL, "http:"), token, headers))
	e.Write("package.json", `{"dependencies": {"addon": "1.0.0"}}`)
	e.Sh("npm install --ignore-scripts && rm -r node_modules")
	server.Close()
	keptAsIs(t, e, "~/.npm")

	offline(e, "npm", "ci").OK()
	offline(e, "node", "-p", `require("addon") + fs.readFileSync(os.homedir() + "/.npmrc")`).
		OK().Prints("4200registry=" + server.URL).Omits(token)
}
