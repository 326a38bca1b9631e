"""Every size limit. The recorder keeps within them and the validator refuses what does not."""

from evidence.model.startup import dataclass

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

CHUNK = MIB
"""How much of a stream is handled at a time."""


@dataclass(frozen=True)
class Limits:
    """The size limits. A later release may raise them, and never lowers them."""

    manifest_bytes: int = MIB  # manifest.tsv and LOCKED
    document_bytes: int = 16 * MIB  # evidence.toml, and every other file that is parsed whole
    tests_bytes: int = 512 * MIB  # tests.tsv
    report_bytes: int = 512 * MIB  # one report or metrics file
    attachment_bytes: int = 2 * GIB
    log_bytes: int = 16 * GIB  # one step's log, decompressed
    bundle_bytes: int = 64 * GIB  # one bundle, decompressed
    files: int = 50_000  # in one bundle
    path_depth: int = 8
    name_bytes: int = 255  # one part of a path in a pack
    nesting: int = 100  # of JSON, TOML, XML and TAP
    line_bytes: int = MIB  # one line of a table; also the longest log line that a reader matches
    tests: int = 1_000_000  # in one bundle
    redaction_patterns: int = 500  # patterns and allowances together
    batch_runs: int = 10_000
    signatures: int = 100  # envelopes beside one bundle
    pack_members: int = 200_000
    pack_names_bytes: int = 16 * MIB  # the names of all its members, below their bundles
    pack_bytes: int = 256 * GIB  # decompressed
    stored_bytes: int = 4 * GIB  # one pack in a shared store
    pack_ratio: int = 200  # past `pack_free_bytes`, a pack may expand this many times
    pack_free_bytes: int = 512 * MIB


LIMITS = Limits()
