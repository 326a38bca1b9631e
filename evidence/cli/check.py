"""The command line of `evidence check`."""

import os
import sys
from typing import Annotated

from typer import Option

from evidence.cli import options
from evidence.cli.output import finish, tolerating_closed_pipe, write_job_summary


def check_command(
    capabilities: options.Capabilities = None,
    worktree: Annotated[bool, Option("--worktree", help="Judge the files on disk, untracked too.")] = False,
    staged: Annotated[bool, Option("--staged", help="Judge what `git commit` would record.")] = False,
    commit: Annotated[
        str | None, Option("--commit", metavar="REF", help="Judge that commit, whatever is checked out.")
    ] = None,
    base: Annotated[
        str | None, Option("--base", metavar="REF", help="Also compare with the merge base of REF and HEAD.")
    ] = None,
    ci: Annotated[
        bool, Option("--ci", help="Take the base, and what labels accept, from the CI job.")
    ] = False,
    author_may_accept: Annotated[
        bool, Option("--author-may-accept", help="With --ci, count a label that the author or a bot added.")
    ] = False,
    accept: options.Accept = None,
    allow_weaker: options.AllowWeaker = False,
    prove: Annotated[
        bool, Option("--prove", help="Demand a test that fails on the base's code and passes now.")
    ] = False,
    pin: Annotated[bool, Option("--pin", help="If all is well, pin the bundles that were judged.")] = False,
    reuse: Annotated[
        bool | None, Option("--reuse/--no-reuse", help="Take an earlier run that still fits.")
    ] = None,
    no_run: Annotated[bool, Option("--no-run", help="Record nothing: judge what others recorded.")] = False,
    allow_unverified: Annotated[bool, Option("--allow-unverified", help="Let UNVERIFIED only warn.")] = False,
    jobs: Annotated[int, Option("--jobs", "-j", metavar="N", help="Scenarios at a time.")] = 1,
    dask: options.Dask = None,
    as_json: options.Json = False,
) -> None:
    """Run the tests of HEAD, and judge them by the policy.

    This is not a release decision: `release` and `gate` make that.

    \b
    Example:
      evidence check --worktree --base origin/main
    """
    from evidence.cli.views import check as view
    from evidence.cli.views import check_for_ci as for_ci
    from evidence.commands.check.command import run_check
    from evidence.commands.check.scope import CheckOptions

    chosen = CheckOptions(
        capabilities=tuple(capabilities or ()),
        worktree=worktree,
        staged=staged,
        commit=commit,
        base=base,
        accept=tuple(accept or ()),
        allow_weaker=allow_weaker,
        prove=prove,
        pin=pin,
        reuse=reuse,
        run=not no_run,
        allow_unverified=allow_unverified,
        jobs=jobs,
        dask=dask,
        ci=ci,
        author_may_accept=author_may_accept,
    )
    with view.progress(sys.stderr) as progress:
        result = run_check(chosen, ".", progress)
    write_job_summary(result, for_ci.summary)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        with tolerating_closed_pipe():
            print(*for_ci.annotations(result), sep="", end="", file=sys.stderr if as_json else sys.stdout)
    finish(result, view.check, as_json=as_json)
