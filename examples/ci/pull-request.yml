# Copy to .github/workflows/, and replace OWNER/evidence@COMMIT. It needs no secret, so forks can run it.
name: Evidence for a pull request

on: pull_request

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Set up the project's toolchain here.
      - name: Record the tests
        uses: OWNER/evidence@COMMIT
        with:
          command: run --scenario test --require-verified
      - name: Check the committed pins, which may be stale
        if: ${{ !cancelled() }}
        uses: OWNER/evidence@COMMIT
        with:
          command: gate --allow-stale
      - name: Check the capability matrix
        if: ${{ !cancelled() }}
        uses: OWNER/evidence@COMMIT
        with:
          command: matrix --check docs/CAPABILITY_MATRIX.md
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: evidence-${{ github.run_attempt }}
          path: artifacts/evidence
