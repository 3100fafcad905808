# Every key of the format.
name: test-and-fix
description: Fix what the tests find
inputs:
  - name: base
    description: The branch
    default: main
  - name: note
    required: false
vars:
  version: 1.10
  goal: ship ${version}
defaults:
  type: claude
  memory: 2 GB
steps:
  - name: fix
    depends_on: [tests, lint]
    prompt: |
      Fix ${base}${note} and ${goal}.

      Keep $${HOME}.
    profile: small
    cpus: 1.5
    max_cost: 5
    verify: make test BASE=${base}
    notify: [system, "slack:https://hooks.example.org/SECRET"]
    on_complete: git push
    on_fail: git status
    on_exit: sync
  - &check
    name: tests
    type: shell
    repo: git@example.org:org/api.git
    prompt: go test ./...
  - <<: *check
    name: lint
    depends_on: tests
    memory:
    prompt: go vet ./...
