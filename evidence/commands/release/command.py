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
from evidence.commands.check.base_policy import find_base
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


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions:
    """The options of `release`."""

    output: AnyPath
    products_to: AnyPath | None
    products: Sequence[AnyPath]
    require_tested: bool
    trust: TrustOptions
    base: str | None
    accept: tuple[str, ...]
    allow_weaker: bool
    signing: SigningOptions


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
    options = ReleaseOptions(
        output=output,
        products_to=products_to,
        products=as_list(products),
        require_tested=require_tested,
        trust=TrustOptions.of(trust),
        base=base,
        accept=(accept,) if isinstance(accept, str) else tuple(accept),
        allow_weaker=allow_weaker,
        signing=SigningOptions(key, keyless, sigstore_config),
    )
    with Project.find(project) as found:
        return _release(found, options)


def _release(project: Project, options: ReleaseOptions) -> ReleaseResult:
    config = project.config_at(project.head).config
    _check_targets(options)
    _require_replaceable(Path(options.output), project.head)
    check_acceptances(options.accept)
    base = None if options.base is None else find_base(project, options.base)
    signs = options.signing.signs
    signer = open_signer(options.signing, config.trust) if signs else None
    gathered = gather(project, options.trust, options.products)
    if options.require_tested:  # `products_to` ships them all.
        gathered.facts = replace(gathered.facts, require_tested="all" if options.products_to else "named")
    gate, interrupted = decide_release(gathered.facts, None), ""
    if gate.ok:
        proven = [row.capability for row in gate.capabilities if row.gated and not row.waived]
        if errors := judge_unread_store(gathered.store_errors, proven, gathered.recorded_here):
            raise ToolError(errors)
        if base:
            gathered.base, interrupted = compare_with_base(
                project, base, gathered, proven, options.accept, allow_weaker=options.allow_weaker
            )
            gate = decide_release(gathered.facts, gathered.base)
    result = ReleaseResult(**vars(gate), base_sha=gathered.base.commit_sha if gathered.base else "")
    result = replace(result, warnings=(*gathered.warnings, *gate.warnings))
    if interrupted:
        stopped = finding("interrupted", f"{interrupted} ended the comparison with the base")
        return replace(result, ok=False, findings=(stopped, *gate.findings), interrupted=interrupted)
    if not gate.ok:
        return result
    try:
        return _write(project, options, gathered, result, signer)
    except Refusal as refusal:
        return replace(result, ok=False, findings=tuple(refusal.findings))


def _check_targets(options: ReleaseOptions) -> None:
    output = Path(options.output)
    if not os.fspath(options.output) or (output.exists() and not output.is_file()):
        raise UsageError.of("bad_usage", "--output must name a regular file", options.output)
    if (folder := options.products_to) is not None and (not os.fspath(folder) or os.path.isfile(folder)):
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
    options: ReleaseOptions,
    gathered: Gathered,
    result: ReleaseResult,
    signer: Signer | None,
) -> ReleaseResult:
    """Stage everything, read the file back as `validate` would, and publish it last."""
    config = gathered.facts.config
    policy = committed_policy(project, project.head, config.trust, options.trust)
    built = project.artifacts.products
    folder = Path(os.path.realpath(options.products_to or "."))
    repository = project.repository
    is_tagged = repository.git.line("tag", "--points-at", project.head)
    tag = repository.describe(project.head) if is_tagged else ""
    warnings = built_before_the_tag(gathered.facts, result, tag)
    gathered.warnings += warnings
    chosen: dict[str, Product] = {}
    if options.products_to is not None:
        chosen = products_to_copy(products_of(gathered.facts, result), built)
        if not chosen:
            hint = "List the files that ship under the scenario's `products`."
            warnings.append(
                finding("nothing_to_check", "no proven capability has a product to copy", hint=hint)
            )
    target = writable(options.output)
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
