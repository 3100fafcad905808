version: "2"
run:
  allow-parallel-runners: true
linters:
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # Code that closes a file it wrote returns that error; elsewhere it means nothing.
      - linters: [errcheck]
        text: 'Close` is not checked'
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sylph-sbx]
