# Compares a pull request and comments on it, and checks it again in a merge queue.
# On a push or a schedule, it records and publishes the history.
# docs/ci.md says how to call it.
name: abreast

on:
  workflow_call:
    inputs:
      directory:
        description: The folder that holds asv.conf.json, or the pyproject.toml of a pytest suite.
        type: string
        default: .
      env-dir:
        description: The asv config's env_dir, which is cached.
        type: string
        default: .asv/env
      python-version:
        description: Python 3.11 or later.
        type: string
        default: "3.12"
      more-pythons:
        description: Other Python versions that the benchmarks' environments need, one a line.
        type: string
        default: ""
      setup:
        description: Shell commands to run in the project before measuring, such as installing system packages.
        type: string
        default: ""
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
    if: github.event_name == 'pull_request' || github.event_name == 'merge_group'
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
      - &more-pythons
        if: inputs.more-pythons != ''
        uses: actions/setup-python@v6 # It comes first, so that the next step's Python is the one named `python`.
        with:
          python-version: ${{ inputs.more-pythons }}
      - &python
        id: python
        uses: actions/setup-python@v6
        with:
          python-version: ${{ inputs.python-version }}
      - &install-with-tools
        name: Install abreast
        run: python -m pip install --quiet './abreast/tracker[envs]'
      - uses: actions/checkout@v7
        with:
          # The head, not the merge commit: the commands in the comment must work in the author's clone.
          ref: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
          path: project
          persist-credentials: false
      - &deepen
        name: Fetch the history
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ github.token }}
          QUEUE_BASE_REF: ${{ github.event.merge_group.base_ref }}
        run: |
          branch="${QUEUE_BASE_REF:-${GITHUB_BASE_REF:-$GITHUB_REF_NAME}}"
          abreast deepen "${branch#refs/heads/}"
      - &setup
        name: Set up
        id: setup
        working-directory: project/${{ inputs.directory }}
        env:
          SETUP: ${{ inputs.setup }}
          PYTHONS: ${{ inputs.more-pythons }}
        # The output names the cache. It covers the files that environments are made from, wherever they lie.
        run: |
          bash -e -o pipefail -c "$SETUP"
          files=$(git ls-files --stage -- ':/*asv.conf.json*' ':/*pyproject.toml' ':/*environment*.y*ml' ':/*requirements*.txt')
          digest=$(printf '%s\n' "$PWD" "$files" "$SETUP" "$PYTHONS" "$PIP_EXTRA_INDEX_URL" | git hash-object --stdin)
          echo "digest=$digest" >> "$GITHUB_OUTPUT"
      - &restore
        name: Restore the benchmark environment
        id: cache
        uses: actions/cache/restore@v6
        with: &cached
          # A pytest suite has no env_dir, and keeps everything in .abreast.
          path: |
            ${{ inputs.directory == '.' && 'project' || format('project/{0}', inputs.directory) }}/${{ inputs.env-dir }}
            ${{ inputs.directory == '.' && 'project' || format('project/{0}', inputs.directory) }}/.abreast
          key: abreast-${{ inputs.runs-on }}-${{ steps.python.outputs.python-version }}-${{ steps.setup.outputs.digest }}
      - name: Compare
        id: work
        working-directory: project/${{ inputs.directory }}
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          ARGS: ${{ inputs.compare-args }}
          QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        # The next job gives the verdict, so this one fails only if it has no report to hand on.
        # xargs splits ARGS into words. Its input is never empty, because on macOS it would then run nothing.
        run: |
          out="$RUNNER_TEMP/shard-$SHARD.json"
          printf '%s\n' "--explain $ARGS" | xargs abreast compare "${QUEUE_BASE:-origin/$GITHUB_BASE_REF}" HEAD \
            --if-affected --shard "$SHARD/$SHARDS" --json "$out" || true
          python -c 'import json, sys; print("built=%d" % bool(json.load(open(sys.argv[1], "rb"))["cases"]))' "$out" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v7
        with:
          name: abreast-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard-${{ matrix.shard }}.json
          overwrite: true
      - &save
        name: Save the benchmark environment
        # A cache is never replaced, so it is saved only once the environment is known to be whole.
        if: steps.work.outputs.built == '1' && steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v6
        with: *cached

  verdict:
    name: Verdict
    needs: measure
    if: ${{ !cancelled() && (github.event_name == 'pull_request' || github.event_name == 'merge_group') }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      pull-requests: write # To comment. For a fork, GitHub lowers it to read.
    steps:
      - *get-abreast
      - *python
      - &install
        name: Install abreast
        run: python -m pip install --quiet ./abreast/tracker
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
      - name: Fail unless the comparison passed # An incomplete one has not passed.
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
      # GitHub cancels a waiting job when the next one of its group arrives. That one records its commits too.
      group: abreast-record-${{ github.event_name }}-${{ inputs.runs-on }}-${{ inputs.record-args }}
    env: ${{ fromJSON(inputs.env) }}
    steps:
      - *get-abreast
      - *more-pythons
      - *python
      - *install-with-tools
      - &get-branch
        uses: actions/checkout@v7
        with:
          ref: ${{ github.ref }} # The branch as it is now, however long this job waited.
          path: project
          persist-credentials: false
      - *deepen
      - *setup
      - *restore
      - &pull
        name: Pull the results
        id: pull
        working-directory: project
        env: &results-env
          GITHUB_TOKEN: ${{ github.token }}
          BRANCH: ${{ inputs.results-branch }}
        run: abreast pull-results "$RUNNER_TEMP/results" --branch "$BRANCH"
      - name: Record
        id: work
        working-directory: project/${{ inputs.directory }}
        env:
          ARGS: ${{ inputs.record-args }}
        run: |
          printf '%s\n' "--explain $ARGS" | xargs abreast record --results "$RUNNER_TEMP/results"
          echo "built=1" >> "$GITHUB_OUTPUT"
      - name: Push the results
        if: always() && steps.pull.outcome == 'success' # Finished commits outlive a failure or a cancel.
        working-directory: project
        env: *results-env
        run: abreast push-results "$RUNNER_TEMP/results" --branch "$BRANCH"
      - *save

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
      - id: pages
        uses: actions/configure-pages@v6
      - name: Build the site
        working-directory: project/${{ inputs.directory }}
        env:
          ABREAST_SITE_URL: ${{ steps.pages.outputs.base_url }}
        run: abreast publish --results "$RUNNER_TEMP/results" --output "$RUNNER_TEMP/site"
      - id: upload
        uses: actions/upload-pages-artifact@v5
        with:
          name: abreast-site-${{ job.check_run_id }} # One run may call this workflow several times.
          path: ${{ runner.temp }}/site
      - name: Deploy
        id: deploy
        working-directory: project
        env:
          GITHUB_TOKEN: ${{ github.token }}
          BRANCH: ${{ inputs.results-branch }}
          ARTIFACT: ${{ steps.upload.outputs.artifact_id }}
        # Pages deploys each commit only once. The results branch has a new one whenever there are new results.
        run: |
          commit=$(git rev-parse --verify --quiet "refs/remotes/origin/$BRANCH" || git rev-parse HEAD)
          address=$(abreast deploy-pages "$ARTIFACT" "$commit")
          echo "page_url=$address" >> "$GITHUB_OUTPUT"
