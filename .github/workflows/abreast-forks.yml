# Comments on a fork's pull request, when called on `workflow_run`. It never checks out the fork's code,
# restores no cache, and reads the report only as data.
name: abreast for forks

on: workflow_call

permissions: {}

jobs:
  comment:
    name: Comment
    # After a cancelled or timed-out run too, or the verdict on an earlier commit would stand.
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.head_repository.full_name != github.repository &&
      github.event.workflow_run.conclusion != 'action_required' &&
      github.event.workflow_run.conclusion != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # To download the other run's report.
      contents: read
      pull-requests: write # To comment.
    steps:
      - name: Get the abreast that belongs to this workflow
        uses: actions/checkout@v7
        with:
          repository: ${{ job.workflow_repository }}
          ref: ${{ job.workflow_sha }}
          path: abreast
          sparse-checkout: tracker
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install abreast
        run: python -m pip install --quiet ./abreast/tracker
      - uses: actions/download-artifact@v8
        continue-on-error: true # The comment says that there is no report.
        with:
          name: abreast-report
          path: ${{ runner.temp }}/untrusted
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: abreast comment "$RUNNER_TEMP/untrusted/report.json"
