"""Says which store a project uses. It is apart, so that `check` loads no store code without one."""

import os

from evidence.model.config import Config

STORE_VARIABLE = "EVIDENCE_STORE"


def store_url(config: Config) -> str | None:
    return os.environ.get(STORE_VARIABLE, "").strip() or config.store.url
