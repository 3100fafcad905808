name: fan-out-review
defaults:
  repo: ${repo}
  ssh: true
stages:
  - name: consolidate
    depends_on: [reviews]
    agents:
      - name: fixer
        type: codex
        prompt: "Fix the top findings"
  - name: reviews
    steps:
      - name: security
        prompt: "Security review"
      - name: speed
        type: codex
        prompt: "Performance review"
