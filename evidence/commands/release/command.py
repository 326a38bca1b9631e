"""`evidence release`: run the gate, and if it is open write the release file and copy out the products."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from evidence.bundle.disk import publish, staging
from evidence.bundle.signing.options import AnyTrust, SigningOptions, TrustOptions
from evidence.bundle.signing.signers import Signer, open_signer
from evidence.bundle.write.output import writable
from evidence.commands.check.base_policy import BaseCommit, find_base
from evidence.commands.release.base import compare_with_base
from evidence.commands.release.facts import Gathered, gather
from evidence.commands.release.file import open_release, rewrite, write_draft
from evidence.commands.release.products import (
    other_files,
    products_to_copy,
    publish_products,
    stage_products,
)
from evidence.model.errors import Refusal, ToolError, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding
from evidence.model.startup import dataclass
from evidence.report.html.page import page_of_release
from evidence.rules.acceptance import check_acceptances
from evidence.rules.gate import GateResult
from evidence.rules.release import (
    Product,
    built_before_the_tag,
    decide_release,
    judge_unread_store,
    products_of,
)
from evidence.store.project import AnyPath, Project, as_list
from evidence.verify.release import judge_release
from evidence.verify.trust import Policy, committed_policy


@dataclass(frozen=True, kw_only=True)
class ReleaseResult(GateResult):
    """The gate's decision. `ok` means that it is open, and that the file was written."""

    path: str = ""
    """The release file. It is empty where the gate is closed."""
    products: tuple[str, ...] = ()
    """The files that were copied out."""
    signer: str = ""
    """Who signed the file. It is empty if this call did not sign."""
    needs_signature: bool = False
    """The file is not valid until a trusted signer has signed it."""
    base_sha: str = ""
    interrupted: str = ""


@explaining_io_errors()
def release(
    output: AnyPath,
    *,
    project: AnyPath = ".",
    products_to: AnyPath | None = None,
    products: AnyPath | Sequence[AnyPath] = (),
    require_tested: bool = False,
    trust: AnyTrust = (),
    base: str | None = None,
    accept: str | Sequence[str] = (),
    allow_weaker: bool = False,
    key: AnyPath | None = None,
    keyless: bool = False,
    sigstore_config: AnyPath | None = None,
) -> ReleaseResult:
    """Run the gate for all required capabilities, and if it is open write the release file to `output`.

    A closed gate is a result, and writes nothing. `products_to` gets the pins' products, checked. With `key`,
    `keyless` or $EVIDENCE_SIGNING_KEY the file is signed. Raises UsageError for a wrong call, key or
    configuration, and for a file in the way. Raises ToolError if the shared store cannot be read,
    unless this job recorded every pin.
    """
    trust, signing = TrustOptions.of(trust), SigningOptions(key, keyless, sigstore_config)
    accept = (accept,) if isinstance(accept, str) else tuple(accept)
    with Project.find(project) as found:
        config = found.config_at(found.head).config
        _check_targets(output, products_to)
        _require_replaceable(Path(output), found.head)
        check_acceptances(accept)
        base_commit = None if base is None else find_base(found, base)
        signer = open_signer(signing, config.trust) if signing.signs else None
        gathered = gather(found, trust, as_list(products))
        if require_tested:  # `products_to` ships them all.
            gathered.facts = replace(gathered.facts, require_tested="all" if products_to else "named")
        result = _decide(found, gathered, base_commit, accept, allow_weaker)
        try:
            return (
                _write(found, gathered, result, output, products_to, trust, signer) if result.ok else result
            )
        except Refusal as refusal:
            return replace(result, ok=False, findings=tuple(refusal.findings))


def _decide(
    project: Project, gathered: Gathered, base: BaseCommit | None, accept: tuple[str, ...], allow_weaker: bool
) -> ReleaseResult:
    """Ask the gate. If it is open and there is a base, compare with that, and ask again."""
    gate, interrupted = decide_release(gathered.facts, None), ""
    if gate.ok:
        proven = [row.capability for row in gate.capabilities if row.gated and not row.waived]
        if errors := judge_unread_store(gathered.store_errors, proven, gathered.recorded_here):
            raise ToolError(errors)
        if base:
            gathered.base, interrupted = compare_with_base(
                project, base, gathered, proven, accept, allow_weaker=allow_weaker
            )
            gate = decide_release(gathered.facts, gathered.base)
    result = ReleaseResult(**vars(gate), base_sha=gathered.base.commit_sha if gathered.base else "")
    result = replace(result, warnings=(*gathered.warnings, *gate.warnings))
    if interrupted:
        stopped = finding("interrupted", f"{interrupted} ended the comparison with the base")
        return replace(result, ok=False, findings=(stopped, *gate.findings), interrupted=interrupted)
    return result


def _check_targets(output: AnyPath, folder: AnyPath | None) -> None:
    if not os.fspath(output) or (os.path.exists(output) and not os.path.isfile(output)):
        raise UsageError.of("bad_usage", "--output must name a regular file", output)
    if folder is not None and (not os.fspath(folder) or os.path.isfile(folder)):
        raise UsageError.of("bad_usage", "--products-to must name a folder", folder)
    if folder is not None and Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(output)):
        raise UsageError.of("bad_usage", "--products-to needs a folder where --output names a file", output)


def _require_replaceable(output: Path, commit: str) -> None:
    """Raise UsageError unless `output` is absent, empty, or an unsigned release file of this commit."""
    if not output.exists() or not output.stat().st_size:
        return
    cause = "not a release file, or a damaged one"
    with suppress(Refusal, UsageError), open_release(output) as check:
        if (other := check.require_valid().document.commit_sha) != commit:
            cause = f"the release file of commit {other[:12]}"
        elif check.files.signatures().strip():
            cause = "a signed release file"
        else:
            return
    raise UsageError.of("already_exists", f"it exists, and is {cause}", output, "Choose another --output.")


def _write(
    project: Project,
    gathered: Gathered,
    result: ReleaseResult,
    output: AnyPath,
    products_to: AnyPath | None,
    trust: TrustOptions,
    signer: Signer | None,
) -> ReleaseResult:
    """Write the release file and copy out the products. Nothing appears unless the new file is valid."""
    config = gathered.facts.config
    policy = committed_policy(project, project.head, config.trust, trust)
    built = project.artifacts.products
    folder = Path(os.path.realpath(products_to or "."))
    repository = project.repository
    is_tagged = repository.git.line("tag", "--points-at", project.head)
    tag = repository.describe(project.head) if is_tagged else ""
    warnings = built_before_the_tag(gathered.facts, result, tag)
    gathered.warnings += warnings
    chosen: dict[str, Product] = {}
    if products_to is not None:
        chosen = products_to_copy(products_of(gathered.facts, result), built)
        if not chosen:
            hint = "List the files that ship under the scenario's `products`."
            warnings.append(
                finding("nothing_to_check", "no proven capability has a product to copy", hint=hint)
            )
    target = writable(output)
    if target in (folder / name for name in chosen):
        raise UsageError.of("bad_usage", "--output names one of the products", target, "Write it elsewhere.")
    with ExitStack() as stack:
        scratch = copies = stack.enter_context(staging(target.parent))
        if chosen:
            nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
            if nearest.stat().st_dev != scratch.stat().st_dev:  # A rename cannot cross file systems.
                copies = stack.enter_context(staging(nearest))
            stage_products(chosen, built, copies, folder)
        write_draft(scratch / "draft", project, gathered, result, demand=policy.required)
        with open_release(scratch / "draft") as draft:
            signed_by = rewrite(scratch / "whole", draft, page_of_release(draft), signer)
        unsigned = _lacking_signature(scratch / "whole", policy, target)
        _require_replaceable(target, project.head)  # It may have been signed meanwhile.
        publish_products(chosen, copies, folder)
        publish(scratch / "whole", target)
    return replace(
        result,
        warnings=(
            *(unsigned if signer else ()),
            *warnings,
            *other_files(chosen, folder, target),
            *result.warnings,
        ),
        path=str(target),
        products=tuple(str(folder / name) for name in chosen),
        signer=signed_by,
        needs_signature=bool(unsigned),
    )


def _lacking_signature(path: Path, policy: Policy, target: Path) -> list[Finding]:
    """Validate the new file, and return what it lacks of its own signature. Raises a Refusal for all else."""
    with open_release(path) as check:
        found = judge_release(check, policy, {}).findings
        if others := [each for each in found if not each.path.startswith(check.files.label)]:
            raise Refusal(others)
    return [replace(each, path=str(target)) for each in found]
