"""Turns a vector into files, by docs/format.md alone. It shares no code with the recorder or `bundle/`."""

import base64
import json
import os
import tarfile
from functools import cache
from pathlib import Path
from typing import Any

import zstandard
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from evidence.commands.self_test.edits import RUN_ID, Files, digest, edited, expand, merged, pairs_of, table
from evidence.commands.self_test.schema import Edit, Packing, ReleaseSpec, Signing, Vector, read_data

_Key = Ed25519PrivateKey | ec.EllipticCurvePrivateKey

KEY_FILE = "trusted.pub"
_BATCH_ID = "20260101T000009000Z-00000000000000ba"
_SEAL = ("checksums.sha256", "LOCKED")
_POLICY = '[scenarios.unit]\ncommand = ["./test.sh"]\n[capabilities.unit]\nscenario = "unit"\n'

_NO_EDIT = Edit()


@cache
def _data() -> dict[str, Any]:
    return read_data("smallest")


def _sealed(files: Files, listing: Edit = _NO_EDIT) -> Files:
    """Add checksums.sha256, with the edit `listing` made to it, and then LOCKED."""
    lines = "".join(f"{digest(files[name])}  {name}\n" for name in sorted(files) if name not in _SEAL)
    files = edited(files | {"checksums.sha256": lines.encode()}, listing)
    lock = pairs_of(_data()["run"]["LOCKED"].encode()) | {"checksums_sha256": digest(files[_SEAL[0]])}
    return files | {"LOCKED": table(lock.items())}


def _run(vector: Vector, *first: Edit) -> Files:
    """Build a sealed run: the smallest valid one, with the edits `first` and then the vector's own."""
    smallest = files = {name: text.encode() for name, text in _data()["run"].items()}
    for edit in (*first, *(Edit(**_data()["edits"][name]) for name in vector.like), vector.change):
        files = edited(files, edit, update_digest=True)
    # Untouched, it keeps the seal that is written out in smallest.toml.
    return files if files == smallest and vector.listing == _NO_EDIT else _sealed(files, vector.listing)


def _batch(vector: Vector, edit: Edit) -> dict[str, Files]:
    """Build a batch's bundles by run id: its runs, and then the batch."""
    facts = pairs_of(_data()["batch"]["manifest.tsv"].encode())
    planned = facts | edit.manifest
    plan = {
        "commit": planned["commit_sha"],
        "runs": int(planned["runs"]),
        "scenario": planned["scenario_sha256"],
        "seeds": planned["seeds"].split(","),
        "shards": int(planned["shards"]),
    }
    facts["plan_sha256"] = digest(json.dumps(plan, separators=(",", ":")).encode())
    bundles, rows = {}, [["slot", "seed", "run_id", "lock_sha256", "result", "evidence_state"]]
    for number, (slot, seed) in enumerate(vector.slots):
        is_last = number == len(vector.slots) - 1
        run_id = RUN_ID if is_last else f"{RUN_ID[:-2]}a{number}"
        own = {"run_id": run_id, "slot": slot, "requested_seed": seed, "actual_seed": seed}
        in_slot = Edit(manifest=own | {"plan_sha256": planned["plan_sha256"] or facts["plan_sha256"]})
        run = _run(vector if is_last else Vector(name=""), in_slot, Edit(config={"seed": seed}))
        said = pairs_of(run["manifest.tsv"])
        rows.append([slot, seed, run_id, digest(run["LOCKED"]), said["result"], said["evidence_state"]])
        bundles[run_id] = run
    files = edited({"manifest.tsv": table(facts.items()), "runs.tsv": table(rows)}, edit)
    return bundles | {_BATCH_ID: _sealed(files)}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _new_key(signing: Signing | None) -> _Key:
    return (
        ec.generate_private_key(ec.SECP256R1()) if signing and signing.p256 else Ed25519PrivateKey.generate()
    )


def _sign(key: _Key, message: bytes) -> bytes:
    return key.sign(message) if isinstance(key, Ed25519PrivateKey) else key.sign(message, ec.ECDSA(SHA256()))


def _statement(run_id: str, lock: bytes) -> dict[str, Any]:
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": f"{run_id}/LOCKED", "digest": {"sha256": digest(lock)}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {"result": "PASSED", "configuration": []},
    }


def _release_files(spec: ReleaseSpec, run: Files) -> Files:
    """Return the unsealed folder of a release that pins this run, and was decided as the run ended."""
    facts, policy = pairs_of(run["manifest.tsv"]), (_POLICY + spec.policy).encode()
    commit = {key: facts[key] for key in ("tree_sha", "inputs_sha256", "scenario_sha256")}
    source = {"project_dir": "", "head": commit, "recorded": commit}
    pin = {"run_id": RUN_ID, "recorded_here": True, "signers": [], "source": source}
    document = {
        "schema_version": 1,
        "project": "unit",
        **{key: facts[key] for key in ("tool_version", "project_dir", "commit_sha", "tree_sha")},
        "policy_sha256": digest(policy),
        "decided_at_utc": facts["finished_at_utc"],
        "signature_required": False,
        "pins": {"unit": pin | {"failures": [], "base_metrics": None}},
        "base": None,
        "bundles": {RUN_ID: {"lock_sha256": digest(run["LOCKED"]), "signatures_sha256": ""}},
        "decision": {"gate": "OPEN", "capabilities": {"unit": "PROVEN"}, "waivers": [], "quarantines": []},
    }
    text = json.dumps(merged(document, spec.document))
    return {"release.json": text.encode(), "evidence.toml": policy, "report.html": b""}


def _release_statement(sealed: Files) -> dict[str, Any]:
    """Return the statement about a release that has no product and no waiver."""
    document = json.loads(sealed["release.json"])
    policy = {"uri": "urn:evidence:release:evidence.toml", "digest": {"sha256": document["policy_sha256"]}}
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": "release/LOCKED", "digest": {"sha256": digest(sealed["LOCKED"])}}],
        "predicateType": "https://slsa.dev/verification_summary/v1",
        "predicate": {
            "verifier": {"id": "urn:evidence:release"},
            "timeVerified": document["decided_at_utc"],
            "resourceUri": f"gitoid:commit:sha1:{document['commit_sha']}",
            "policy": policy,
            "verificationResult": "PASSED",
            "verifiedLevels": ["EVIDENCE_GATE_OPEN"],
            "slsaVersion": "1.0",
        },
    }


def _envelope(signing: Signing, trusted: _Key, statement: dict[str, Any]) -> bytes:
    payload, kind = json.dumps(merged(statement, signing.statement)).encode(), "application/vnd.in-toto+json"
    key = trusted if signing.trusted else _new_key(signing)
    blob = base64.b64decode(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).split()[1])
    signature = {
        "keyid": "SHA256:" + _base64(bytes.fromhex(digest(blob))).rstrip("="),
        "sig": _base64(_sign(key, f"DSSEv1 {len(kind)} {kind} {len(payload)} ".encode() + payload)),
    }
    envelope = {"payloadType": kind, "payload": _base64(payload), "signatures": [signature]}
    return json.dumps(envelope | signing.envelope).encode() + b"\n"


def _header(name: str, size: int, kind: str = "0") -> bytes:
    info = tarfile.TarInfo(name)
    info.size, info.type = size, kind.encode()
    return info.tobuf(tarfile.GNU_FORMAT)


def _pack(packing: Packing, tree: Files) -> Files:
    tar = b"".join(_header(expand(member.name), member.size, member.type) for member in packing.first)
    for name, data in tree.items() if packing.bundles else ():
        tar += _header(name, len(data)) + data + bytes(-len(data) % 512)
    whole = edited({"tar": tar + bytes(1024)}, packing.tar)["tar"]
    return edited({"pack": zstandard.compress(whole, 1)}, packing.file)


def materialise(vector: Vector, folder: Path) -> list[Path]:
    """Write the vector's files, and return the paths to validate."""
    bundles = {RUN_ID: _run(vector)} if vector.batch is None else _batch(vector, vector.batch)
    main, key = list(bundles)[-1], _new_key(vector.sign)
    lock = bundles[main]["LOCKED"]
    statement, packing = _statement(main, lock), vector.pack
    if vector.release:
        sealed = _sealed(_release_files(vector.release, bundles[RUN_ID]))
        main, statement, packing = "release", _release_statement(sealed), packing or Packing()
        bundles[main] = _sealed(edited(sealed, vector.release.forge))
    place = {run_id: vector.home + run_id for run_id in bundles}
    place[main] = vector.rename or place[main]
    if vector.forge:
        bundles[RUN_ID] = _sealed(edited(bundles[RUN_ID], vector.forge))
    tree = {
        f"{place[run_id]}/{name}": data
        for run_id, files in bundles.items()
        for name, data in (edited(files, vector.damage) if run_id == RUN_ID else files).items()
    }
    if vector.sign:
        tree[f"{place[main]}.intoto.jsonl"] = _envelope(vector.sign, key, statement)
    tree = edited(tree, vector.around)
    tree = {name: data.replace(b"{lock}", digest(lock).encode()) for name, data in tree.items()}
    tree = _pack(packing, tree) if packing else tree
    tree[KEY_FILE] = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    for name, data in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    for name, target in vector.links.items():
        (folder / expand(name)).symlink_to(target)
    for name in vector.fifos:
        os.mkfifo(folder / expand(name))
    bundle = "pack" if packing else place[main]
    return [folder / expand(path.replace("{bundle}", bundle)) for path in vector.paths]
