# Copy to .github/workflows/, and replace OWNER/evidence@COMMIT. It needs:
# - the secret EVIDENCE_SIGNING_KEY, in an environment named `release` that only protected tags may use;
# - the repository variable EVIDENCE_PUBLIC_KEY, with the text of the .pub file.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash # with pipefail

env:
  CAPABILITY: tests # its seeds x runs must fill the shards, and its scenario has `products`

jobs:
  # The only job that runs the project's code. It has no secret.
  record:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Set up the project's toolchain here.
      - name: Record this shard and pack it
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          evidence batch --capability "$CAPABILITY" --shard "$SHARD/$SHARDS" | tee "$RUNNER_TEMP/printed"
          evidence pack "$(sed -n 's/^EVIDENCE_BATCH_DIR=//p' "$RUNNER_TEMP/printed")" --output "$RUNNER_TEMP/out/$SHARD.tar.zst"
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/out
      - uses: actions/upload-artifact@v7
        with:
          name: products-${{ matrix.shard }}
          path: artifacts/products
          include-hidden-files: true
      - uses: actions/upload-artifact@v7
        if: failure() || cancelled()
        with:
          name: failed-shard-${{ matrix.shard }}-${{ github.run_attempt }}
          path: artifacts/evidence*

  merge:
    needs: record
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/in
      - name: Join the shards
        run: |
          evidence merge "$RUNNER_TEMP"/in/*.tar.zst --capability "$CAPABILITY" | tee "$RUNNER_TEMP/printed"
          evidence pack "$(sed -n 's/^EVIDENCE_BATCH_DIR=//p' "$RUNNER_TEMP/printed")" --output "$RUNNER_TEMP/out/batch.tar.zst"
      - uses: actions/upload-artifact@v7
        with:
          name: merged
          path: ${{ runner.temp }}/out
      - uses: actions/upload-artifact@v7
        if: failure() || cancelled()
        with:
          name: failed-merge-${{ github.run_attempt }}
          path: artifacts/evidence*

  # The only job that has the key. To it, the checkout and the pack are data: add no toolchain, cache,
  # local action or script of the project here.
  sign:
    needs: merge
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: merged
          path: ${{ runner.temp }}/in
      - name: Unpack the batch
        id: unpack
        run: |
          evidence unpack "$RUNNER_TEMP/in/batch.tar.zst" | tee "$RUNNER_TEMP/printed"
          sed -n 's/^EVIDENCE_BATCH_DIR=/batch=/p' "$RUNNER_TEMP/printed" >> "$GITHUB_OUTPUT"
      - name: Sign it
        env:
          BATCH: ${{ steps.unpack.outputs.batch }}
          EVIDENCE_SIGNING_KEY: ${{ secrets.EVIDENCE_SIGNING_KEY }}
        run: evidence sign "$BATCH"
      # The signature leaves this job only for evidence of this commit's inputs. So nothing is uploaded on
      # failure: the artifact `merged` has the same batch, unsigned.
      - name: Tie it to this commit and pack it
        env:
          BATCH: ${{ steps.unpack.outputs.batch }}
          PUBLIC_KEY: ${{ vars.EVIDENCE_PUBLIC_KEY }}
        run: |
          printf '%s\n' "$PUBLIC_KEY" > "$RUNNER_TEMP/trusted.pub"
          evidence validate "$BATCH" --require-verified --require-fresh --trust "$RUNNER_TEMP/trusted.pub"
          evidence pack "$BATCH" --output "$RUNNER_TEMP/out/batch.tar.zst"
      - uses: actions/upload-artifact@v7
        with:
          name: signed
          path: ${{ runner.temp }}/out

  # A job that publishes goes after this one, with `needs: gate`, and takes the artifact `release`.
  gate:
    needs: sign
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: signed
          path: ${{ runner.temp }}/in
      - uses: actions/download-artifact@v8
        with:
          pattern: products-*
          merge-multiple: true
          path: ${{ runner.temp }}/products
      - name: Pin the batch, and take the products of its first passing run
        run: |
          evidence pin "$CAPABILITY" "$RUNNER_TEMP/in/batch.tar.zst" | tee "$RUNNER_TEMP/printed"
          pin=$(sed -n 's/^PINNED_BASELINE=//p' "$RUNNER_TEMP/printed")
          run=$(awk -F '\t' '$5 == "PASS" { print $3; exit }' "$pin/runs.tsv")
          mv "$RUNNER_TEMP/products/${run:?}" "$RUNNER_TEMP/release"
          awk -F '\t' 'NR > 1 { print $2 "  " $1 }' "$pin/../$run/products.tsv" > "$RUNNER_TEMP/recorded.sha256"
      - name: Decide
        env:
          PUBLIC_KEY: ${{ vars.EVIDENCE_PUBLIC_KEY }}
        run: |
          printf '%s\n' "$PUBLIC_KEY" > "$RUNNER_TEMP/trusted.pub"
          products=()
          while IFS= read -r -d '' file; do products+=(--product "$file"); done < <(find "$RUNNER_TEMP/release" -type f -print0)
          evidence gate --trust "$RUNNER_TEMP/trusted.pub" "${products[@]:?there is nothing to ship}"
      - name: See that no product was lost or renamed on the way
        working-directory: ${{ runner.temp }}/release
        run: sha256sum -c ../recorded.sha256
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: ${{ runner.temp }}/release
          include-hidden-files: true
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: baselines-${{ github.run_attempt }}
          path: baselines
          include-hidden-files: true
