# Each step is a session with a sandbox and a clone of its own. This example
# uses shell steps alone, so it needs no key and costs nothing.
name: example
description: Look at a repository from two sides, then report

# A step reads these as ${repo} and ${base}. Set them with --repo URL|PATH and
# --var base=develop. An input with no default must be given.
inputs:
  - name: repo
    description: The repository to clone
    default: ""
  - name: base
    description: The branch to look at
    default: main

# Every step starts from these keys, and may override each.
defaults:
  type: shell # or claude, codex, or an agent from the config
  repo: ${repo}
  memory: 1G

steps:
  # These two depend on nothing, so they run side by side. For a shell step the
  # prompt is the script, and a variable in it is always data, never code.
  - name: history
    prompt: |
      git log --oneline -5 origin/${base} -- 2>/dev/null || echo "no ${base} to look at"

  - name: todos
    prompt: |
      echo "$(grep -rIl --exclude-dir=.git TODO . | wc -l) files have a TODO"

  # All steps share /fleet. The final message of each is in /fleet/messages.
  # If a step fails, those that depend on it are skipped.
  - name: report
    depends_on: [history, todos]
    prompt: cat /fleet/messages/history /fleet/messages/todos

  # - name: fix
  #   type: claude
  #   depends_on: report
  #   prompt: Resolve the simplest TODO on ${base}, and commit.
  #   verify: make test # while it fails, the agent gets its output
  #   max_cost: 5 # USD
  #   notify: system
