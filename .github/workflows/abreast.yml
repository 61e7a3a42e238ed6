# Compares a pull request and comments on it; on a push or a schedule, records and publishes the history.
# docs/github.md says how to call it.
name: abreast

on:
  workflow_call:
    inputs:
      directory:
        description: The folder that holds asv.conf.json.
        type: string
        default: .
      env-dir:
        description: The config's env_dir, which is cached.
        type: string
        default: .asv/env
      python-version:
        description: Python 3.11 or later.
        type: string
        default: "3.12"
      runs-on:
        description: The label of the runners that measure.
        type: string
        default: ubuntu-latest
      shards:
        description: A JSON list from 1 to N, to split a comparison over N runners.
        type: string
        default: "[1]"
      env:
        description: A JSON object of environment variables for the jobs that measure.
        type: string
        default: "{}"
      compare-args:
        description: More arguments for `abreast compare`.
        type: string
        default: ""
      record-args:
        description: More arguments for `abreast record`.
        type: string
        default: ""
      results-branch:
        description: The branch that holds the results.
        type: string
        default: benchmark-results
      pages:
        description: Deploy the site. It replaces whatever else the repository has on GitHub Pages.
        type: boolean
        default: true

permissions: {}

jobs:
  measure:
    name: Measure
    if: github.event_name == 'pull_request'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 60
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(inputs.shards) }}
    concurrency:
      group: abreast-measure-${{ github.ref }}-${{ matrix.shard }}
      cancel-in-progress: true
    env: ${{ fromJSON(inputs.env) }}
    steps:
      - &get-abreast
        name: Get the abreast that belongs to this workflow
        uses: actions/checkout@v7
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: abreast
          sparse-checkout: tracker
          persist-credentials: false
      - &python
        id: python
        uses: actions/setup-python@v6
        with:
          python-version: ${{ inputs.python-version }}
      - &install
        name: Install abreast
        run: python -m pip install --quiet ./abreast/tracker
      - uses: actions/checkout@v7
        with:
          # The head, not the merge commit: the commands in the comment must work in the author's clone.
          ref: ${{ github.event.pull_request.head.sha }}
          path: project
          persist-credentials: false
      - &deepen
        name: Fetch the history
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: abreast deepen "${GITHUB_BASE_REF:-$GITHUB_REF_NAME}"
      - &cache
        name: Cache the benchmark environment
        uses: actions/cache@v6
        with:
          path: ${{ inputs.directory == '.' && 'project' || format('project/{0}', inputs.directory) }}/${{ inputs.env-dir }}
          key: abreast-${{ inputs.runs-on }}-${{ steps.python.outputs.python-version }}-${{ env.PIP_EXTRA_INDEX_URL }}-${{ hashFiles(format('project{0}/asv.conf.json*', inputs.directory != '.' && format('/{0}', inputs.directory) || '')) }}
      - name: Compare
        working-directory: project/${{ inputs.directory }}
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          ARGS: ${{ inputs.compare-args }}
        # The verdict is the next job's to give. This one fails only if it has nothing to hand on.
        run: |
          out="$RUNNER_TEMP/shard-$SHARD.json"
          echo "$ARGS" | xargs abreast compare "origin/$GITHUB_BASE_REF" HEAD \
            --if-affected --explain --shard "$SHARD/$SHARDS" --json "$out" || test -s "$out"
      - uses: actions/upload-artifact@v7
        with:
          name: abreast-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard-${{ matrix.shard }}.json
          overwrite: true

  verdict:
    name: Verdict
    needs: measure
    if: ${{ !cancelled() && github.event_name == 'pull_request' }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: write # To comment. For a fork, GitHub lowers it to read.
    steps:
      - *get-abreast
      - *python
      - *install
      - uses: actions/download-artifact@v8
        continue-on-error: true # The merge names what is missing.
        with:
          pattern: abreast-shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Merge the shards
        id: merge
        continue-on-error: true # The comment comes first.
        run: abreast merge "$RUNNER_TEMP"/shards/*.json --json "$RUNNER_TEMP/report.json" --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: abreast-report
          path: ${{ runner.temp }}/report.json
          overwrite: true
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: abreast comment "$RUNNER_TEMP/report.json"
      - name: Fail if the comparison did
        if: steps.merge.outcome == 'failure'
        run: echo "::error::The comparison did not pass. The job summary says why." && exit 1

  record:
    name: Record
    if: github.event_name == 'push' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ${{ inputs.runs-on }}
    timeout-minutes: 300
    permissions:
      contents: write # To push to the results branch.
    concurrency:
      # A waiting job gives way to the next of its own kind, which catches up for it.
      group: abreast-record-${{ github.event_name }}-${{ inputs.runs-on }}-${{ inputs.record-args }}
    env: ${{ fromJSON(inputs.env) }}
    steps:
      - *get-abreast
      - *python
      - *install
      - &get-branch
        uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }} # The branch as it is now, however long this job waited.
          path: project
          persist-credentials: false
      - *deepen
      - *cache
      - &pull
        name: Pull the results
        id: pull
        working-directory: project
        env: &results-env
          GITHUB_TOKEN: ${{ github.token }}
          BRANCH: ${{ inputs.results-branch }}
        run: abreast pull-results "$RUNNER_TEMP/results" --branch "$BRANCH"
      - name: Record
        working-directory: project/${{ inputs.directory }}
        env:
          ARGS: ${{ inputs.record-args }}
        run: echo "$ARGS" | xargs abreast record --explain --results "$RUNNER_TEMP/results"
      - name: Push the results
        if: always() && steps.pull.outcome == 'success' # Finished commits outlive a failure or a cancel.
        working-directory: project
        env: *results-env
        run: abreast push-results "$RUNNER_TEMP/results" --branch "$BRANCH"

  publish:
    name: Publish
    needs: record
    if: ${{ !cancelled() && inputs.pages && (needs.record.result == 'success' || needs.record.result == 'failure') }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pages: write # To deploy.
      id-token: write # Pages checks where a deployment comes from.
    concurrency:
      group: abreast-pages # Each pulls in its turn, so the last site has the newest results.
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - *get-abreast
      - *python
      - *install
      - *get-branch
      - *deepen
      - *pull
      - name: Build the site
        working-directory: project/${{ inputs.directory }}
        run: abreast publish --results "$RUNNER_TEMP/results" --output "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v5
        with:
          name: abreast-site-${{ job.check_run_id }} # One run may call this workflow several times.
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@v5
        with:
          artifact_name: abreast-site-${{ job.check_run_id }}
