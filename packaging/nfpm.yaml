# scripts/dist runs nfpm in a folder that holds the installed tree as usr/.
name: sylph-sbx
version: ${VERSION}
arch: ${GOARCH}
maintainer: The sylph-sbx authors
section: utils
description: |
  Run commands and coding agents sandboxed and capped, without root
  sylph-sbx puts a command in a bubblewrap sandbox and a systemd scope, so that
  it sees only its project and cannot take the machine's memory or CPUs.
depends: [bubblewrap]
recommends: [git, tmux]
overrides:
  deb:
    recommends: [git, tmux, dbus-user-session]
contents:
  - {src: usr/bin/*, dst: /usr/bin/}
  - {src: usr/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: usr/share/doc/sylph-sbx, dst: /usr/share/doc/sylph-sbx, type: tree}
  - {src: usr/share/sylph-sbx, dst: /usr/share/sylph-sbx, type: tree}
  - {src: usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
scripts:
  postinstall: postinstall
  postremove: postremove
