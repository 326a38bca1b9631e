# Copy to .github/workflows/, and replace OWNER/evidence@COMMIT.
# Keep LLM_API_KEY in an environment named `llm`, not among the repository's secrets.
name: Evidence with a paid LLM

on:
  workflow_dispatch:
    inputs:
      scenario:
        description: The scenario to record
        type: string
        default: test
      mode:
        description: The mode that has the secret
        type: string
        default: llm_story
      confirm_billing:
        description: I accept that this run calls a paid API
        type: boolean
        default: false

permissions:
  contents: read

concurrency: evidence-llm # one bill at a time

defaults:
  run:
    shell: bash

jobs:
  # It fails rather than skips: a skipped run would be shown in green.
  confirm:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions: {}
    steps:
      - name: Demand the billing confirmation
        env:
          CONFIRMED: ${{ inputs.confirm_billing }}
        run: |
          if [ "$CONFIRMED" != true ]; then
            echo "::error::This run costs money. Start it again with the billing box ticked."
            exit 1
          fi

  record:
    needs: confirm
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: llm
    steps:
      - uses: OWNER/evidence@COMMIT
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # Set up the project's toolchain here.
      - name: Record the scenario
        env:
          SCENARIO: ${{ inputs.scenario }}
          MODE: ${{ inputs.mode }}
          LLM_API_KEY: ${{ secrets.LLM_API_KEY }}
        # With exec, a cancelled job's signal reaches the tool, which seals the run.
        run: exec evidence run --scenario="$SCENARIO" --mode="$MODE" --with-llm --require-verified
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: evidence-${{ github.run_attempt }}
          path: artifacts/evidence
