name: Benchmarks

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 0"
  workflow_dispatch:

permissions: {}

jobs:
  quick:
    name: Quick tier
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group' || github.event_name == 'push'
    uses: $/.github/workflows/abreast.yml
    permissions: &ceiling # Each job in the called workflow takes only its own part.
      contents: write
      pull-requests: write
      pages: write
      id-token: write
    with:
      env: '{"PIP_EXTRA_INDEX_URL": "https://download.pytorch.org/whl/cpu"}'

  full:
    name: Full tier
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    uses: $/.github/workflows/abreast.yml
    permissions: *ceiling
    with:
      env: '{"PIP_EXTRA_INDEX_URL": "https://download.pytorch.org/whl/cpu", "OPKERNELS_TIER": "full"}'
      record-args: --last 1 --budget 7200 # Two comparisons must fit in the job.

  gpu:
    name: GPU
    # Off until the repository variable GPU_RUNNER holds a self-hosted runner's label.
    if: vars.GPU_RUNNER != '' && github.event_name != 'pull_request' && github.event_name != 'merge_group'
    uses: $/.github/workflows/abreast.yml
    permissions: *ceiling
    with:
      runs-on: ${{ vars.GPU_RUNNER }}
      record-args: --label gpu
