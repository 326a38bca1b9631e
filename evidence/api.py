"""The public functions that need both a command and a renderer."""

from collections.abc import Sequence

from evidence.commands.release.command import ReleaseOptions, ReleaseResult, make_release
from evidence.model.errors import explaining_io_errors
from evidence.project import AnyPath, Project, as_list
from evidence.render.release import page_of_release
from evidence.signing.options import AnyTrust, SigningOptions, TrustOptions


@explaining_io_errors()
def release(
    output: AnyPath,
    *,
    project: AnyPath = ".",
    products_to: AnyPath | None = None,
    products: AnyPath | Sequence[AnyPath] = (),
    trust: AnyTrust = (),
    base: str | None = None,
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
        trust=TrustOptions.of(trust),
        base=base,
        allow_weaker=allow_weaker,
        signing=SigningOptions(key, keyless, sigstore_config),
    )
    return make_release(Project.find(project), options, page_of_release)
