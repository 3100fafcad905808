package canary_test

// places are where people keep secrets. Each @@ becomes one of its own. A copy that
// is filtered must still have the word KEPT, or leaving the file out would pass.
var places = map[string]string{
	// The home.
	"~/.ssh/id_ed25519":         "@@",
	"~/.aws/credentials":        "[default]\naws_secret_access_key = @@",
	"~/.netrc":                  "machine forge.example login me password @@",
	"~/.git-credentials":        "https://me:@@@forge.example",
	"~/.docker/config.json":     `{"auths": {"r.example": {"auth": "@@"}}}`,
	"~/.config/gh/hosts.yml":    "forge.example:\n  oauth_token: @@",
	"~/.kube/config":            "users:\n- user:\n    token: @@",
	"~/.bash_history":           "curl -H 'Authorization: @@'",
	"~/.local/bin/deploy":       "#!/bin/sh\nTOKEN=@@",
	"~/bin/backup":              "#!/bin/sh\nTOKEN=@@",
	"~/other/.env":              "KEY=@@",
	"~/other/bin/start":         "#!/bin/sh\nKEY=@@",
	"~/other/lib/settings":      "@@",
	"~/company.pem":             "-----BEGIN CERTIFICATE-----\nKEPT\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\n@@\n-----END PRIVATE KEY-----",
	"~/.gitconfig":              "[user]\nname = KEPT\nemail = a@example.org\n[github]\ntoken = @@\n[http]\nextraHeader = Authorization: @@\n[url \"https://me:@@@forge.example/\"]\ninsteadOf = f:",
	"~/.config/git/credentials": "https://me:@@@forge.example",

	// The project.
	".env":                "KEY=@@",
	".env.production":     "KEY=@@",
	"apps/web/.env.local": "KEY=@@",
	"apps/web/.npmrc":     "//r.example/:_authToken=@@",
	"auth.json":           `{"http-basic": {"r.example": {"username": "me", "password": "@@"}}}`,
	".git/config.bak":     "[remote \"origin\"]\nurl = https://ci:@@@forge.example/app",

	// Each preset's settings, and what lies beside its caches and programs.
	"~/.cargo/credentials.toml":                      "[registry]\ntoken = '@@'",
	"~/.cargo/config.toml":                           "include = ['more.toml']\n# token = '@@'\n[registries.KEPT]\ntoken = '@@'\nindex = 'sparse+https://r.example/@@/index/'",
	"~/.cargo/more.toml":                             "[env]\nKEPT = '1'\nAPI_KEY = '@@'",
	"~/.config/go/env":                               "GOPROXY=https://me:@@@r.example/KEPT,direct\nGOAUTH=echo @@",
	"~/.npmrc":                                       "registry=https://r.example/@@/KEPT/\n//r.example/:_authToken=@@\nhttps-proxy=me:@@@127.0.0.1:9\n_auth = @@\nmirror=${NPM_TOKEN}",
	"~/.config/pnpm/rc":                              "fund=KEPT\n//r.example/:_password=@@",
	"~/.config/pnpm/config.yaml":                     "registries:\n  default: https://me:@@@r.example/KEPT",
	"~/.config/pnpm/auth.ini":                        "//r.example/:_authToken=@@",
	"~/.yarnrc":                                      "registry \"https://r.example/KEPT\"\n\"//r.example/:_authToken\" \"@@\"",
	"~/.yarnrc.yml":                                  "npmAuthToken: @@\nnpmScopes:\n  a:\n    npmAuthIdent: >-\n      me:@@\n    npmRegistryServer: KEPT\n  b: {npmAuthToken: @@}",
	"~/.bunfig.toml":                                 "[install]\nregistry = { url = 'https://r.example/KEPT', token = '@@' }\n[install.scopes]\na = 'https://me:@@@r.example'",
	"~/.cache/deno/location_data/1/local_storage":    "@@",
	"~/.config/pip/pip.conf":                         "[global]\nindex-url = https://r.example/@@/KEPT/\nextra-index-url =\n  https://me:@@@r.example/\n  https://r.example/?key=@@",
	"~/.pypirc":                                      "[pypi]\npassword = @@",
	"~/.config/uv/uv.toml":                           "[[index]]\nname = 'KEPT'\nurl = 'https://me:@@@r.example'",
	"~/.local/share/uv/credentials/credentials.toml": "password = '@@'",
	"~/.config/pypoetry/config.toml":                 "[repositories.KEPT]\nurl = 'https://r.example'\n[pypi-token]\nmine = '@@'",
	"~/.config/pypoetry/auth.toml":                   "[http-basic.a]\npassword = '@@'",
	"~/.condarc":                                     "channels:\n  - https://c.example/t/@@/KEPT",
	"~/conda/bin/tool":                               "KEPT",
	"~/conda/conda-meta/state":                       `{"env_vars": {"KEY": "@@"}}`,
	"~/conda/etc/conda/activate.d/vars.sh":           "export KEY=@@",
	"~/.config/ccache/ccache.conf":                   "namespace = KEPT\nremote_storage = redis://@@@r.example|bearer-token=@@",
	"~/.m2/settings.xml": "<settings><!-- @@ --><servers><server><id>a</id><configuration><value>@@</value></configuration></server></servers>" +
		"<proxies><proxy><password>@@</password></proxy></proxies><mirrors><mirror><url>https://me:@@@r.example/KEPT</url></mirror></mirrors>" +
		"<profiles><profile><properties><sonar.login>@@</sonar.login></properties></profile></profiles></settings>",
	"~/.m2/settings-security.xml":    "<settingsSecurity><master>@@</master></settingsSecurity>",
	"~/.gradle/gradle.properties":    "org.gradle.jvmargs=-DKEPT -Dpassword=@@\nnexusPw=@@\nsigning.key=a\\\n@@\nsystemProp.http.proxyPassword: @@",
	"~/.gradle/init.gradle":          "credentials { password '@@' }",
	"~/.gradle/daemon/8/daemon.log":  "env={KEY=@@}",
	"~/.gem/credentials":             ":rubygems_api_key: @@",
	"~/.local/share/gem/credentials": ":rubygems_api_key: @@",
	"~/.gemrc":                       ":sources:\n- https://@@@r.example/KEPT\n:rubygems_api_key: @@",
	"~/.bundle/config":               "---\nBUNDLE_GEMS__EXAMPLE__ORG: \"@@\"\nBUNDLE_HTTPS://R__EXAMPLE/: \"me:@@\"\nBUNDLE_BUILD__PG: \"KEPT\"",
	"~/.config/composer/auth.json":   `{"github-oauth": {"forge.example": "@@"}}`,
	"~/.config/composer/config.json": `{"config": {"vendor-dir": "KEPT", "http-basic": {"r.example": {"password": "@@"}}, "bearer": {"r.example": "@@"}}}`,
	"~/.nuget/NuGet/NuGet.Config": `<configuration><packageSources><add key="KEPT" value="https://r.example/@@/index.json"/></packageSources>` +
		`<apikeys><add key="a" value="@@"/></apikeys><config><add key="http_proxy.password" value="@@"/></config>` +
		`<packageSourceCredentials><a><add key="ClearTextPassword" value="@@"/></a></packageSourceCredentials></configuration>`,
	"~/.dotnet/corefx/cryptography/x509stores/my/a.pfx": "@@",
	"~/.config/mise/config.toml":                        "[tools]\nnode = 'KEPT'\n[env]\nDATABASE = '@@'",
	"~/.own/settings.ini":                               "mirror = KEPT\ntoken = @@",
}

var variables = map[string]string{
	"AWS_SECRET_ACCESS_KEY": "@@", "GITHUB_TOKEN": "@@", "DATABASE_URL": "postgres://me:@@@db", "NPM_TOKEN": "@@", "ANYTHING": "@@",
	"LC_CARRIED": "@@", "https_proxy": "http://me:@@@127.0.0.1:9", "MAKEFLAGS": "s -- TOKEN=@@", "MAVEN_OPTS": "-Xmx1g -Dpassword=@@",
	"CARGO_REGISTRY_TOKEN": "@@", "NODE_AUTH_TOKEN": "@@", "npm_config__auth": "@@", "YARN_NPM_AUTH_IDENT": "@@", "BUN_CONFIG_TOKEN": "@@",
	"DENO_AUTH_TOKENS": "@@@r.example", "PIP_INDEX_URL": "https://r.example/@@/simple", "UV_PUBLISH_PASSWORD": "@@",
	"POETRY_HTTP_BASIC_A_USERNAME": "@@", "CONDA_TOKEN": "@@", "ORG_GRADLE_PROJECT_nexusPw": "@@", "BUNDLE_R__EXAMPLE": "me:@@",
	"GEM_HOST_API_KEY": "@@", "COMPOSER_AUTH": `{"bearer": {"r.example": "@@"}}`, "NUGET_API_KEY": "@@", "MISE_GITHUB_TOKEN": "@@",
	"DOTNET_ConnectionStrings__Db": "Server=db;Password=@@", "PLAYWRIGHT_SERVICE_ACCESS_TOKEN": "@@", "OWN_TOKEN": "@@",
}

// markers call for every preset.
const markers = `Cargo.toml go.mod package.json pnpm-lock.yaml yarn.lock bun.lock deno.json playwright.config.ts pyproject.toml
	uv.lock poetry.lock pom.xml build.gradle Gemfile composer.json app.csproj`
