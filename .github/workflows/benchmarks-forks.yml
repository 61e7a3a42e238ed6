name: Benchmarks for forks

on: # zizmor: ignore[dangerous-triggers] The called workflow runs nothing from the fork.
  workflow_run:
    workflows: [Benchmarks]
    types: [completed]

permissions: {}

jobs:
  comment:
    name: Comment
    uses: $/.github/workflows/abreast-forks.yml
    cache-mode: none
    permissions:
      actions: read
      contents: read
      pull-requests: write
