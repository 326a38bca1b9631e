# Copy to .github/workflows/, and replace OWNER/evidence@COMMIT. It needs no secret.
name: Nightly evidence

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

env:
  CAPABILITY: tests # its seeds x runs must fill the shards

jobs:
  record:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        profile: [strict, operator]
        shard: [1, 2]
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Set up the project's toolchain here.
      - name: Record this shard
        env:
          PROFILE: ${{ matrix.profile }}
          SHARD: ${{ matrix.shard }}
        # With exec, a cancelled job's signal reaches the tool, which seals the runs so far.
        run: exec evidence batch --capability "$CAPABILITY" --profile "$PROFILE" --shard "$SHARD/2"
      - name: Pack it
        env:
          SHARD: ${{ matrix.shard }}
        run: evidence pack artifacts/evidence-batches/*/ --output "$RUNNER_TEMP/out/$SHARD.tar.zst"
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.profile }}-${{ matrix.shard }}
          path: ${{ runner.temp }}/out
      - uses: actions/upload-artifact@v7
        if: failure() || cancelled()
        with:
          name: failed-${{ matrix.profile }}-${{ matrix.shard }}-${{ github.run_attempt }}
          path: artifacts/evidence*

  merge:
    needs: record
    if: ${{ !cancelled() }} # one profile's trouble does not hide the other's result
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        profile: [strict, operator]
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-${{ matrix.profile }}-*
          merge-multiple: true
          path: ${{ runner.temp }}/in
      - name: Join the shards
        run: evidence merge "$RUNNER_TEMP"/in/*.tar.zst --capability "$CAPABILITY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: evidence-${{ matrix.profile }}-${{ github.run_attempt }}
          path: artifacts/evidence*
