"""`release --products-to`: copies out the files that the pins' runs built, and checks each."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from evidence.bundle.disk import new_file, publish
from evidence.bundle.files import open_regular
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, finding, join_truncated
from evidence.rules.release import Product, choose_products
from evidence.verify.facts import product_digest

_RECORD_AGAIN = "Bring artifacts/products from the job that recorded it, or run `evidence check --pin` here."


def products_to_copy(products: Sequence[Product], built: Path) -> dict[str, Product]:
    """Return the products to copy, by their names in the target folder. `built` holds each run's files."""
    return choose_products(products, {each.run_id for each in products if (built / each.run_id).is_dir()})


def stage_products(chosen: dict[str, Product], built: Path, staged: Path, target: Path) -> None:
    """Copy the products to `staged`. Raises a Refusal if one is lost or changed, or its place is taken."""
    for number, (name, product) in enumerate(chosen.items()):
        source, copy, place = built / product.run_id / product.name, staged / str(number), target / name
        if source.is_symlink() or not source.is_file():
            raise Refusal.of(
                "missing_file", f"{product.capability}: its product is not here", source, _RECORD_AGAIN
            )
        with open_regular(source) as original, new_file(copy) as file:
            shutil.copyfileobj(original, file)
        if source.stat().st_mode & 0o100:
            copy.chmod((mode := copy.stat().st_mode) | (mode & 0o444) >> 2)
        if product_digest(copy) != product.sha256:
            message = f"{product.capability}: it has changed since it was recorded"
            raise Refusal.of("product_mismatch", message, source, _RECORD_AGAIN)
        is_same = place.is_file() and product_digest(place) == product.sha256
        is_blocked = any(os.path.lexists(folder) and not folder.is_dir() for folder in place.parents)
        if is_blocked or (os.path.lexists(place) and not is_same):
            raise UsageError.of("already_exists", "another file is in the way of this product", place)


def publish_products(chosen: dict[str, Product], staged: Path, target: Path) -> None:
    """Move what `stage_products` copied into its place."""
    for number, name in enumerate(chosen):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        publish(staged / str(number), target / name)


def other_files(chosen: dict[str, Product], target: Path, output: Path) -> list[Finding]:
    """Warn of files beside the products, which a glob would publish with them."""
    ours = {output, *(target / name for name in chosen)}
    folders = sorted({(target / name).parent for name in chosen})
    others = [path for folder in folders for path in sorted(folder.iterdir()) if path.is_file()]
    names = join_truncated(str(path.relative_to(target)) for path in others if path not in ours)
    hint = "Use an empty folder, so that only tested files are published from it."
    return [finding("unexpected_file", f"it also holds {names}", target, hint)] if names else []
