name: Review
on: pull_request
permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install what reviewing needs
        run: pip install --constraint constraints.txt dvc numpy pydantic
      - name: Check that dvc.lock is current
        run: PYTHONPATH=src python -m gapless.project.stale
      - name: Compare metrics and params with the base branch
        if: ${{ !cancelled() }}
        shell: bash
        env:
          BASE: origin/${{ github.base_ref }}
        run: PYTHONPATH=src python -m gapless.project.review "$BASE" | tee -a "$GITHUB_STEP_SUMMARY"
