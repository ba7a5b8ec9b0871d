# Save as .github/workflows/weir.yml. Replace your-org/weir with your copy of Weir, and the dbt steps with your own.
name: Weir
on: pull_request
permissions:
  contents: read
# An older run must not report after a newer one.
concurrency:
  group: weir-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      # The result of the merge, so that it differs from the base by this pull request alone.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Build the base and the head
        run: |
          pip install -r requirements.txt
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^1
          (cd "$RUNNER_TEMP/base" && dbt deps && dbt docs generate)
          dbt deps
          dbt docs generate
      - uses: your-org/weir@main
        with:
          base: ${{ runner.temp }}/base/target
          head: target
          url: ${{ vars.WEIR_URL }}
          token: ${{ secrets.WEIR_TOKEN }}
