package toolchain

// launchers are programs whose job is to start others. They get every toolchain's programs.
const launchers words = `sh bash dash zsh fish ksh env xargs nice time timeout flock make gmake just task ninja git
	tmux nohup setsid stdbuf ionice taskset watch parallel hyperfine strace gdb perl prove ctest bazel
	find awk gawk mawk lua tclsh expect script screen chrt setarch prlimit valgrind perf ltrace lldb rpmbuild entr direnv`

// anyInstallation is what to show of one that no preset knows. Its other folders,
// such as etc, may hold tokens.
const anyInstallation words = "bin sbin lib lib64 libexec include share"

var fonts = []string{"$XDG_DATA_HOME/fonts", "~/.fonts"}

// presets is a table and no file, so that a start parses nothing.
var presets = []preset{
	{
		name: "shell", // it comes first: a job on another root gets these alone
		pass: `USER LOGNAME SHELL TZ LANG LANGUAGE CI SOURCE_DATE_EPOCH
			LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME LC_PAPER LC_MEASUREMENT
			TERM COLORTERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR CLICOLOR_FORCE
			HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY`,
	},
	{
		name: "system",
		pass: `DEBUG VERBOSE PORT POSIXLY_CORRECT NAME USERNAME HOSTNAME BROWSER TZDIR
			EDITOR VISUAL PAGER MANPAGER MANWIDTH LESS LESSCHARSET LS_COLORS GREP_COLORS TIME_STYLE QUOTING_STYLE BLOCK_SIZE
			TERMINFO TERMINFO_DIRS XZ_OPT XZ_DEFAULTS ZSTD_CLEVEL ZSTD_NBTHREADS TAR_OPTIONS QT_QPA_PLATFORM QT_SELECT
			NIX_SSL_CERT_FILE LOCALE_ARCHIVE
			GIT_AUTHOR_* GIT_COMMITTER_* EMAIL GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_PAGER GIT_MERGE_* GIT_DIFF_OPTS GIT_EXTERNAL_DIFF
			GIT_TERMINAL_PROMPT GIT_SSH_COMMAND GIT_SSH_VARIANT GIT_SSL_CAINFO GIT_SSL_NO_VERIFY GIT_LFS_* GIT_TRACE* GIT_REFLOG_ACTION
			GIT_OPTIONAL_LOCKS GIT_CONFIG_NOSYSTEM GIT_DEFAULT_HASH GIT_LITERAL_PATHSPECS GIT_ALLOW_PROTOCOL GIT_EXEC_PATH SKIP HUSKY
			PERL5LIB PERL5OPT PERL_* LUA_* OCAML* OPAM* ERL_* MIX_*
			DEB_* DEBFULLNAME DEBEMAIL`,
		outputs:  "TMPDIR",
		readOnly: []string{"~/perl5"},
		settings: settings{aboveProject: ".editorconfig .clang-format .clang-tidy"},
	},
	{
		name:     "c",
		commands: "cc c++ gcc g++ clang clang++ make cmake meson ninja",
		pass: `CC CXX CPP FC AR AS LD NM RANLIB STRIP OBJCOPY CC_* CXX_* AR_* HOSTCC CROSS_COMPILE ARCH V PREFIX
			CFLAGS CXXFLAGS CPPFLAGS FFLAGS FCFLAGS ASFLAGS ARFLAGS LDFLAGS LDLIBS LIBS CFLAGS_* CXXFLAGS_* GCC_COLORS
			CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH LD_RUN_PATH PKG_CONFIG* ACLOCAL_PATH
			MAKE MAKEFLAGS MFLAGS GNUMAKEFLAGS MAKELEVEL MAKEOVERRIDES CMAKE_* CTEST_* MESON_* NINJA_STATUS GTEST_* KCFLAGS KBUILD_*
			ASAN_OPTIONS LSAN_OPTIONS MSAN_OPTIONS TSAN_OPTIONS UBSAN_OPTIONS LLVM* MALLOC_* GLIBC_TUNABLES
			OMP_* MKL_* OPENBLAS_* CUDA_* NIX_CFLAGS_* NIX_LDFLAGS* NIX_CC* NIX_BINTOOLS* CCACHE_*`,
		outputs: "DESTDIR",
		places: []place{
			{variable: "CCACHE_DIR", key: "cache_dir", fallback: "$XDG_CACHE_HOME/ccache", legacy: "~/.ccache"},
		},
		settings: settings{files: []string{"$CCACHE_CONFIGPATH", "$XDG_CONFIG_HOME/ccache/ccache.conf", "$CCACHE_DIR/ccache.conf"}},
		caches:   []cacheRule{{name: "ccache", path: "$CCACHE_DIR", ifPresent: true}},
	},
	{name: "ccache", commands: "ccache", caches: []cacheRule{{name: "ccache", path: "$CCACHE_DIR"}}},
	{
		name: "cargo", commands: "cargo rustc rustup", markers: "Cargo.toml",
		pass: "CARGO CARGO_* RUSTUP_* RUST_* RUSTC RUSTC_BOOTSTRAP RUSTFLAGS RUSTDOCFLAGS MIRIFLAGS NEXTEST_* CLIPPY_*",
		// A hidden target folder would send the build to memory, and lose it.
		outputs:  "CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR CARGO_BUILD_BUILD_DIR",
		places:   []place{{variable: "CARGO_HOME", fallback: "~/.cargo"}, {variable: "RUSTUP_HOME", fallback: "~/.rustup"}},
		readOnly: []string{"$CARGO_HOME/bin", "$RUSTUP_HOME"},
		hide:     []string{"$CARGO_HOME/credentials.toml", "$CARGO_HOME/credentials"},
		settings: settings{
			files:        []string{"$CARGO_HOME/config.toml", "$CARGO_HOME/config"},
			aboveProject: ".cargo/config.toml rust-toolchain.toml rust-toolchain rustfmt.toml .rustfmt.toml",
			pathKeys:     "directory local-registry cainfo", includeKeys: "include",
			// sccache would hand the compiling to its server, outside the sandbox.
			dropKeys: "target-dir build-dir rustc-wrapper CARGO_BUILD_RUSTC_WRAPPER",
		},
		caches: []cacheRule{
			{name: "cargo-registry", path: "$CARGO_HOME/registry", lockfile: "Cargo.lock", lock: ".package-cache"},
			{name: "cargo-git", path: "$CARGO_HOME/git", lockfile: "Cargo.lock"},
		},
		installers: []installer{{"cargo install", "$CARGO_HOME/bin", "--list --root CARGO_HOME= CARGO_INSTALL_ROOT="}},
	},
	{
		name: "go", commands: "go gofmt", markers: "go.mod go.work",
		pass: `GOOS GOARCH GO386 GOAMD64 GOARM GOARM64 GOMIPS GOMIPS64 GOPPC64 GORISCV64 GOWASM GOEXPERIMENT GOFIPS140 GOFLAGS GOWORK
			GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB GOINSECURE GOVCS GOTOOLCHAIN GO111MODULE GO_EXTLINK_ENABLED GCCGO CGO_*
			GOROOT GOPATH GOBIN GOENV GOCACHE GOMODCACHE GODEBUG GOGC GOMAXPROCS GOMEMLIMIT GOTRACEBACK GORACE`,
		outputs: "GOTMPDIR GOCOVERDIR",
		places: []place{
			{variable: "GOENV", fallback: "$XDG_CONFIG_HOME/go/env"},
			{variable: "GOPATH", key: "GOPATH", fallback: "~/go"},
			{variable: "GOBIN", key: "GOBIN", fallback: "$GOPATH/bin"},
			{variable: "GOMODCACHE", key: "GOMODCACHE", fallback: "$GOPATH/pkg/mod"},
			{variable: "GOCACHE", key: "GOCACHE", fallback: "$XDG_CACHE_HOME/go-build"},
		},
		// In an empty home, every go command would start a second one to sum up its counters.
		write:    []file{{"$XDG_CONFIG_HOME/go/telemetry/mode", "off"}},
		readOnly: []string{"$GOBIN", "$GOROOT"},
		prefixes: []prefix{{sign: "pkg/tool", parts: "*"}},
		settings: settings{files: []string{"$GOENV"}, aboveProject: "go.work go.work.sum"},
		caches: []cacheRule{
			{name: "go-modules", path: "$GOMODCACHE", lockfile: "go.sum"}, {name: "go-build", path: "$GOCACHE"},
		},
		installers: []installer{{"go install", "$GOBIN", "GOBIN= GOPATH="}},
	},
	{
		name: "node", commands: "node npm npx corepack yarn pnpm", markers: "package.json",
		pass: `NODE NODE_* NPM_CONFIG_* COREPACK_* BABEL_ENV BROWSERSLIST* TS_NODE_*
			NPM_PACKAGE_* NPM_LIFECYCLE_* NPM_COMMAND NPM_EXECPATH NPM_NODE_EXECPATH INIT_CWD COLOR`,
		places: []place{
			{variable: "npm_config_userconfig", fallback: "~/.npmrc"},
			{variable: "npm_config_cache", key: "cache", fallback: "~/.npm"},
			{variable: "COREPACK_HOME", fallback: "$XDG_CACHE_HOME/node/corepack"},
		},
		// npm notes its last check in the home, so it would check on every run.
		set:      []Variable{{"npm_config_update_notifier", "false"}},
		prefixes: []prefix{{"lib/node_modules", "bin lib/node_modules include/node", "etc/npmrc"}}, // nvm, fnm, n, npm's own prefix
		settings: settings{
			files:        []string{"$npm_config_userconfig", "$npm_config_globalconfig"},
			aboveProject: ".nvmrc .node-version", pathKeys: "cafile nodedir",
		},
		caches: []cacheRule{
			{name: "npm", path: "$npm_config_cache/_cacache", lockfile: "package-lock.json"},
			{name: "node-gyp", path: "$XDG_CACHE_HOME/node-gyp"},
			{name: "corepack", path: "$COREPACK_HOME", ifPresent: true},
		},
	},
	{name: "corepack", commands: "corepack", markers: "package.json:packageManager", caches: []cacheRule{{name: "corepack", path: "$COREPACK_HOME"}}},
	{
		name: "pnpm", commands: "pnpm pnpx", markers: "pnpm-lock.yaml pnpm-workspace.yaml", pass: "PNPM_*",
		places: []place{
			{variable: "PNPM_HOME", fallback: "$XDG_DATA_HOME/pnpm"},
			{variable: "pnpm_config_store_dir", key: "store-dir storeDir", fallback: "$PNPM_HOME/store"},
		},
		// Left to itself, pnpm shuns a store from which no hard link reaches the project.
		// It reads the variable from version 11 on, and before that the file.
		set:      []Variable{{"pnpm_config_store_dir", "$pnpm_config_store_dir"}},
		write:    []file{{"$XDG_CONFIG_HOME/pnpm/rc", "store-dir=${pnpm_config_store_dir}\nupdate-notifier=false\n"}},
		readOnly: []string{"$PNPM_HOME/.tools", "$PNPM_HOME/global", "$PNPM_HOME/nodejs", "$PNPM_HOME/bin"},
		settings: settings{files: []string{"$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/pnpm/config.yaml"}},
		caches:   []cacheRule{{name: "pnpm", path: "$pnpm_config_store_dir"}, {name: "pnpm-metadata", path: "$XDG_CACHE_HOME/pnpm"}},
	},
	{
		name: "yarn", commands: "yarn yarnpkg", markers: "yarn.lock .yarnrc.yml", pass: "YARN_*",
		places: []place{
			{variable: "YARN_CACHE_FOLDER", key: "cache-folder cacheFolder", fallback: "$XDG_CACHE_HOME/yarn"},
			{variable: "YARN_GLOBAL_FOLDER", key: "globalFolder", fallback: "~/.yarn/berry"},
		},
		readOnly: []string{"~/.yarn/bin", "~/.yarn/lib", "~/.yarn/releases"},
		settings: settings{files: []string{"~/.yarnrc", "~/.yarnrc.yml"}, pathKeys: "cafile httpsCaFilePath"},
		caches: []cacheRule{
			{name: "yarn", path: "$YARN_CACHE_FOLDER"}, {name: "yarn-berry", path: "$YARN_GLOBAL_FOLDER"},
			{name: "yarn-berry-xdg", path: "$XDG_DATA_HOME/yarn/berry", ifSet: "XDG_DATA_HOME"},
		},
	},
	{
		name: "bun", commands: "bun bunx", markers: "bun.lock bun.lockb bunfig.toml", pass: "BUN_*",
		places: []place{
			{variable: "BUN_INSTALL", fallback: "~/.bun"}, {variable: "BUN_INSTALL_CACHE_DIR", fallback: "$BUN_INSTALL/install/cache"},
		},
		readOnly: []string{"$BUN_INSTALL/bin", "$BUN_INSTALL/install/global"},
		settings: settings{files: []string{"~/.bunfig.toml", "$XDG_CONFIG_HOME/.bunfig.toml"}},
		caches:   []cacheRule{{name: "bun", path: "$BUN_INSTALL_CACHE_DIR"}},
	},
	{
		name: "deno", commands: "deno", markers: "deno.json deno.jsonc deno.lock", pass: "DENO_* JSR_URL",
		places:   []place{{variable: "DENO_DIR", fallback: "$XDG_CACHE_HOME/deno"}},
		set:      []Variable{{"DENO_NO_UPDATE_CHECK", "1"}},
		readOnly: []string{"~/.deno/bin"},
		// Not the whole folder: it also has what programs put in localStorage.
		caches: []cacheRule{{name: "deno-remote", path: "$DENO_DIR/remote"}, {name: "deno-npm", path: "$DENO_DIR/npm"}},
	},
	{
		name: "playwright", commands: "playwright", pass: "PLAYWRIGHT_* PWDEBUG", ifCalled: fonts,
		markers: "playwright.config.ts playwright.config.js package.json:playwright pyproject.toml:playwright requirements.txt:playwright",
		places:  []place{{variable: "PLAYWRIGHT_BROWSERS_PATH", fallback: "$XDG_CACHE_HOME/ms-playwright"}},
		caches:  []cacheRule{{name: "playwright", path: "$PLAYWRIGHT_BROWSERS_PATH"}},
	},
	{
		name: "puppeteer", markers: "package.json:puppeteer", pass: "PUPPETEER_*",
		places: []place{{variable: "PUPPETEER_CACHE_DIR", fallback: "~/.cache/puppeteer"}},
		caches: []cacheRule{{name: "puppeteer", path: "$PUPPETEER_CACHE_DIR"}},
	},
	{
		name: "cypress", commands: "cypress", markers: "package.json:cypress", pass: "CYPRESS_CACHE_FOLDER CYPRESS_INSTALL_BINARY",
		places: []place{{variable: "CYPRESS_CACHE_FOLDER", fallback: "$XDG_CACHE_HOME/Cypress"}},
		caches: []cacheRule{{name: "cypress", path: "$CYPRESS_CACHE_FOLDER"}},
	},
	{
		name: "python", commands: "python pip pipx uv uvx poetry pytest tox", markers: "pyproject.toml requirements.txt setup.py",
		pass: "PYTHON* PIP_* PIPX_* UV_* POETRY_* PYENV_* PYTEST_* VIRTUAL_ENV SETUPTOOLS_* TOXENV MYPYPATH COVERAGE_* MPLBACKEND",
		places: []place{
			{variable: "PYENV_ROOT", fallback: "~/.pyenv"},
			{variable: "PIP_CACHE_DIR", fallback: "$XDG_CACHE_HOME/pip"},
			{variable: "UV_CACHE_DIR", fallback: "$XDG_CACHE_HOME/uv"},
			{variable: "UV_PYTHON_INSTALL_DIR", fallback: "$XDG_DATA_HOME/uv/python"},
			{variable: "UV_TOOL_DIR", fallback: "$XDG_DATA_HOME/uv/tools"},
			{variable: "POETRY_CACHE_DIR", fallback: "$XDG_CACHE_HOME/pypoetry"},
		},
		readOnly: []string{
			"~/.local/lib", // pip install --user
			"$PYENV_ROOT", "$UV_PYTHON_INSTALL_DIR", "$UV_TOOL_DIR", "$XDG_DATA_HOME/pipx/venvs", "~/.local/pipx/venvs",
			"$XDG_DATA_HOME/pypoetry/venv",
		},
		prefixes: []prefix{{"pyvenv.cfg", anyInstallation + " pyvenv.cfg", "pip.conf"}},
		settings: settings{
			files: []string{
				"$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf", "~/.pip/pip.conf",
				"$UV_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml", "$XDG_CONFIG_HOME/uv/.python-version",
				"$XDG_CONFIG_HOME/pypoetry/config.toml",
			},
			aboveProject: ".python-version uv.toml", pathKeys: "cert find-links",
		},
		caches: []cacheRule{{name: "pip", path: "$PIP_CACHE_DIR"}, {name: "uv", path: "$UV_CACHE_DIR", ifPresent: true}},
	},
	{
		name: "uv", commands: "uv uvx", markers: "uv.lock",
		set:    []Variable{{"UV_LINK_MODE", "copy"}}, // or it warns that no hard link leaves the cache
		caches: []cacheRule{{name: "uv", path: "$UV_CACHE_DIR"}},
	},
	// Poetry keeps its virtual environments in its cache.
	{name: "poetry", commands: "poetry", markers: "poetry.lock", caches: []cacheRule{{name: "poetry", path: "$POETRY_CACHE_DIR"}}},
	{
		name: "conda", commands: "conda mamba micromamba", pass: "CONDA* MAMBA_*",
		// Not etc and conda-meta, which hold an environment's variables and its channels' tokens.
		prefixes: []prefix{{"conda-meta", anyInstallation + " condabin ssl *-linux-* compiler_compat go opt targets nvvm fonts", ".condarc"}},
		settings: settings{files: []string{"$CONDARC", "~/.condarc", "~/.mambarc", "$XDG_CONFIG_HOME/conda/.condarc"}},
	},
	{
		name: "java", commands: "java javac kotlin kotlinc scala sbt",
		pass:     "JAVA_* JDK_* _JAVA_OPTIONS CLASSPATH SBT_OPTS ANT_OPTS ANDROID_HOME ANDROID_SDK_ROOT ANDROID_NDK_* SDKMAN_DIR",
		places:   []place{{variable: "SDKMAN_DIR", fallback: "~/.sdkman"}},
		readOnly: []string{"$SDKMAN_DIR/candidates", "~/.jdks", "~/.jenv", "$JAVA_HOME", "$ANDROID_HOME", "$ANDROID_SDK_ROOT"},
		prefixes: []prefix{{sign: "lib/jvm.cfg", parts: "*"}},
	},
	{
		name: "maven", commands: "mvn mvnw mvnd", markers: "pom.xml", pass: "MAVEN_* MVNW_* M2_HOME",
		places:   []place{{variable: "maven.repo.local", key: "localRepository", fallback: "~/.m2/repository"}},
		prefixes: []prefix{{"bin/m2.conf", "bin boot lib conf/logging", "conf/settings.xml"}},
		settings: settings{
			files:    []string{"~/.m2/settings.xml", "~/.m2/toolchains.xml"},
			pathKeys: "jdkHome", dropKeys: "servers",
		},
		caches:     []cacheRule{{name: "maven", path: "$maven.repo.local"}, {name: "maven-wrapper", path: "~/.m2/wrapper"}},
		installers: []installer{{"mvn install", "$maven.repo.local", "-Dmaven.repo.local"}},
	},
	{
		name: "gradle", commands: "gradle gradlew", markers: "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
		pass:   "GRADLE_OPTS GRADLE_HOME GRADLE_USER_HOME",
		places: []place{{variable: "GRADLE_USER_HOME", fallback: "~/.gradle"}},
		settings: settings{
			files: []string{"$GRADLE_USER_HOME/gradle.properties"}, pathKeys: "org.gradle.java.home", unsafe: isOwnGradleProperty,
			programs: []string{"$GRADLE_USER_HOME/init.gradle", "$GRADLE_USER_HOME/init.gradle.kts", "$GRADLE_USER_HOME/init.d"},
		},
		// Not the whole folder: the daemons' logs have their variables.
		caches: []cacheRule{
			{name: "gradle", path: "$GRADLE_USER_HOME/caches"}, {name: "gradle-wrapper", path: "$GRADLE_USER_HOME/wrapper"},
			{name: "gradle-jdks", path: "$GRADLE_USER_HOME/jdks"}, {name: "maven", path: "$maven.repo.local", ifPresent: true},
		},
	},
	{
		name: "ruby", commands: "ruby gem bundle bundler rake rails", markers: "Gemfile *.gemspec",
		pass: "RUBY* GEM_HOME GEM_PATH GEMRC BUNDLE_* BUNDLER_VERSION RBENV_* RAILS_ENV RACK_ENV",
		places: []place{
			{variable: "RBENV_ROOT", fallback: "~/.rbenv"},
			{variable: "BUNDLE_USER_CONFIG", fallback: "~/.bundle/config"},
			{variable: "BUNDLE_PATH", key: "BUNDLE_PATH"},
		},
		readOnly: []string{"$RBENV_ROOT", "~/.rubies", "~/.rvm/rubies"},
		hide:     []string{"$GEM_HOME/credentials", "$BUNDLE_PATH/credentials", "$BUNDLE_PATH/config"},
		settings: settings{
			files:        []string{"$BUNDLE_USER_CONFIG", "$GEMRC", "~/.gemrc", "$XDG_CONFIG_HOME/gem/gemrc"},
			aboveProject: ".ruby-version", unsafe: isBundlerLogin,
		},
		caches: []cacheRule{
			{name: "gem-home", path: "$GEM_HOME"}, {name: "bundle-path", path: "$BUNDLE_PATH"},
			{name: "gems", path: "$XDG_DATA_HOME/gem/ruby"}, {name: "gems-legacy", path: "~/.gem/ruby", ifPresent: true},
			{name: "bundler", path: "~/.bundle/cache"},
		},
	},
	{
		name: "composer", commands: "php composer", markers: "composer.json", pass: "COMPOSER* PHP_INI_SCAN_DIR XDEBUG_MODE APP_ENV",
		places: []place{
			{variable: "COMPOSER_HOME", fallback: "$XDG_CONFIG_HOME/composer", legacy: "~/.composer"},
			{variable: "COMPOSER_CACHE_DIR", key: "cache-dir", fallback: "$XDG_CACHE_HOME/composer", legacy: "$COMPOSER_HOME/cache"},
		},
		// Composer chooses its folders by whether any XDG variable is set, and a job has fewer.
		set:      []Variable{{"COMPOSER_HOME", "$COMPOSER_HOME"}, {"COMPOSER_CACHE_DIR", "$COMPOSER_CACHE_DIR"}},
		readOnly: []string{"$COMPOSER_HOME/vendor"},
		hide:     []string{"$COMPOSER_HOME/auth.json"},
		settings: settings{files: []string{"$COMPOSER_HOME/config.json"}, pathKeys: "cafile"},
		caches:   []cacheRule{{name: "composer", path: "$COMPOSER_CACHE_DIR"}},
	},
	{
		name: "dotnet", commands: "dotnet", markers: "*.csproj *.fsproj *.sln *.slnx global.json",
		pass:   "DOTNET_* NUGET_* MSBUILD* ASPNETCORE_ENVIRONMENT ASPNETCORE_URLS",
		places: []place{{variable: "DOTNET_ROOT", fallback: "~/.dotnet"}, {variable: "NUGET_PACKAGES", key: "globalPackagesFolder", fallback: "~/.nuget/packages"}},
		// In an empty home, every run would be the first.
		set: []Variable{
			{"DOTNET_NOLOGO", "1"}, {"DOTNET_GENERATE_ASPNET_CERTIFICATE", "false"}, {"DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK", "1"},
		},
		// Not the whole folder: it also has the keys of certificates.
		readOnly: []string{
			"$DOTNET_ROOT/dotnet", "$DOTNET_ROOT/host", "$DOTNET_ROOT/sdk", "$DOTNET_ROOT/shared", "$DOTNET_ROOT/packs",
			"$DOTNET_ROOT/sdk-manifests", "$DOTNET_ROOT/templates", "~/.dotnet/tools",
		},
		settings: settings{files: []string{"~/.nuget/NuGet/NuGet.Config"}, aboveProject: "global.json NuGet.Config nuget.config"},
		caches:   []cacheRule{{name: "nuget", path: "$NUGET_PACKAGES"}},
	},
	{
		name: "tex", commands: "tex pdftex latex pdflatex xelatex lualatex latexmk bibtex biber kpsewhich",
		pass:     "TEXINPUTS BIBINPUTS BSTINPUTS TEXMFHOME FORCE_SOURCE_DATE",
		places:   []place{{variable: "TEXMFHOME", fallback: "~/texmf"}},
		readOnly: []string{"$TEXMFHOME", "~/.TinyTeX"}, ifCalled: fonts,
	},
	{name: "r", commands: "R Rscript", pass: "R_LIBS*", readOnly: []string{"~/R/x86_64-pc-linux-gnu-library", "~/R/aarch64-unknown-linux-gnu-library", "$R_LIBS_USER"}},
	{
		name: "managers", commands: "mise asdf volta fnm", pass: "MISE_* ASDF_* VOLTA_HOME HOMEBREW_PREFIX",
		places: []place{
			{variable: "ASDF_DATA_DIR", fallback: "~/.asdf"}, {variable: "VOLTA_HOME", fallback: "~/.volta"},
			{variable: "MISE_DATA_DIR", fallback: "$XDG_DATA_HOME/mise"}, {variable: "MISE_CONFIG_DIR", fallback: "$XDG_CONFIG_HOME/mise"},
		},
		readOnly: []string{
			"$ASDF_DATA_DIR", "$ASDF_DIR", "$MISE_DATA_DIR/installs", "$MISE_DATA_DIR/shims", "$MISE_DATA_DIR/plugins", "~/.local/bin/mise",
			"$XDG_STATE_HOME/mise/trusted-configs", "$VOLTA_HOME", "~/.nodenv", "~/.goenv", "~/.ghcup", "/home/linuxbrew/.linuxbrew",
		},
		settings: settings{
			files:        []string{"~/.tool-versions", "~/.asdfrc", "$MISE_GLOBAL_CONFIG_FILE", "$MISE_CONFIG_DIR/config.toml"},
			aboveProject: ".tool-versions mise.toml .mise.toml", dropKeys: "env",
		},
	},
}

// shellsOwn are the variables of a shell, a terminal or a desktop. Nobody sets
// them for a job, so the user is not told that they stay out.
const shellsOwn words = `_ __* _CE_* _OLD_* _P9K_* _ZO_* PWD OLDPWD SHLVL HOME PATH MAIL HOSTTYPE OSTYPE MACHTYPE TMPDIR TMP TEMP
	HISTFILE HISTFILESIZE HISTSIZE HISTCONTROL HISTIGNORE HISTTIMEFORMAT NAME USERNAME HOSTNAME
	PS1 PS2 PS3 PS4 PROMPT_COMMAND PROMPT_DIRTRIM BASH* ZSH* ZDOTDIR FPATH FISH_* INPUTRC MANPATH INFOPATH LESS* LSCOLORS LC_* BROWSER MOTD_SHOWN
	STARSHIP_* ATUIN_* DIRENV_* FZF_* P9K_* NVM_* FNM_* SDKMAN_* HOMEBREW_* VIRTUAL_ENV_PROMPT MAKE_TERM* DEBUGINFOD_URLS
	SUDO_* SSH_AUTH_SOCK SSH_AGENT_* SSH_ASKPASS* SSH_CLIENT SSH_CONNECTION SSH_TTY GPG_* GIT_ASKPASS GIT_PREFIX
	TMUX* STY WINDOW WINDOWID WINDOWPATH ZELLIJ* TERM_* TERMCAP TERMINAL* COLORFGBG VTE_* KITTY_* ALACRITTY_* WEZTERM_* GHOSTTY_* KONSOLE_* TILIX_* WT_*
	VSCODE_* INSIDE_EMACS NVIM* VIM* WSL* SHELL_SESSION_ID
	XDG_* DBUS_* DISPLAY WAYLAND_* XAUTHORITY ICEAUTHORITY XMODIFIERS XCURSOR_* DESKTOP_* SESSION_MANAGER GDM* GNOME_* GIO_* GJS_*
	GTK* GDK_* QT_* KDE_* SWAYSOCK I3SOCK HYPRLAND_* IM_CONFIG_* MOZ_* PULSE_* PAM_* CLUTTER_* CHROME_DESKTOP ORIGINAL_XDG_*
	SYSTEMD_* INVOCATION_ID JOURNAL_STREAM MANAGERPID* MEMORY_PRESSURE_* SYLPH_*`
