name: evidence
description: Install evidence into a private environment, put it on PATH, and run one of its commands.

inputs:
  command:
    description: >-
      Arguments for `evidence`, as in `gate --allow-stale`. Quotes group words; no shell sees them.
      Without it, the action only installs.
    default: ""
  working-directory:
    description: Where to run the command.
    default: .
  python:
    description: The name or absolute path of Python 3.11 or later. Only the tool uses it.
    default: python3

outputs:
  path:
    description: The bundle that the command recorded, merged, unpacked or pinned. Empty with `--json`.
    value: ${{ steps.command.outputs.path }}

runs:
  using: composite
  steps:
    # Away from the checkout and with -I, so that no venv.py, .python-version or PYTHONPATH of the
    # project gets to run. Only `evidence` goes on PATH: scenarios keep the job's own Python.
    - name: Install evidence
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        ACTION_PYTHON: ${{ inputs.python }}
      run: |
        unset PYTHONPATH PYTHONHOME # pip's own subprocesses do not inherit -I
        tool="$RUNNER_TEMP/evidence-tool"
        if [ "$(cat "$tool/source" 2>/dev/null)" != "$GITHUB_ACTION_PATH" ]; then
          "$ACTION_PYTHON" -I -m venv --clear "$tool/venv"
          "$tool/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH/."
          mkdir -p "$tool/bin"
          printf '#!/bin/bash\nexec %q -I -m evidence "$@"\n' "$tool/venv/bin/python" > "$tool/bin/evidence"
          chmod +x "$tool/bin/evidence"
          echo "$GITHUB_ACTION_PATH" > "$tool/source"
        fi
        echo "$tool/bin" >> "$GITHUB_PATH"

    - name: Run evidence
      id: command
      if: inputs.command != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_COMMAND: ${{ inputs.command }}
      run: |
        tool="$RUNNER_TEMP/evidence-tool"
        status=0
        "$tool/venv/bin/python" -I -c '
        import os, shlex, sys
        try:
            words = shlex.split(os.environ.pop("ACTION_COMMAND"))
        except ValueError as error:
            print(f"bad_usage: the input \"command\" cannot be split into words: {error}", file=sys.stderr)
            sys.exit(2)
        os.execv(sys.argv[1], [sys.argv[1], *words])
        ' "$tool/bin/evidence" | tee "$tool/printed" || status=$?
        sed -nE '$s/^(EVIDENCE_DIR|EVIDENCE_BATCH_DIR|PINNED_BASELINE)=/path=/p' "$tool/printed" >> "$GITHUB_OUTPUT"
        exit "$status"
