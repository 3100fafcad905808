version: "2"
run:
  allow-parallel-runners: true
linters:
  enable: [errorlint, exhaustive, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      # A new state, phase or cause must fail each switch and table that lists them.
      check: [switch, map]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Only the enums of store and job. A regular expression has no plainer "not".
      - linters: [exhaustive]
        text: 'type ([^js]|j[^o]|s[^t])'
      # Code that closes a file it wrote returns that error; elsewhere it means nothing.
      - linters: [errcheck]
        text: 'Close` is not checked'
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sylph-sbx]
