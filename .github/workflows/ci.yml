# Gitea Actions reads this folder too, as long as there is no .gitea/workflows.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    # The runner must allow user and mount namespaces. With Gitea, give this
    # label to a runner in host mode, or to one with privileged containers.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Allow user namespaces
        run: sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      # As root, the tests cover both root and an unprivileged user.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" bash .ci/run
