"""Names in a release file."""

FOLDER = "release"
"""The file's own sealed folder. The bundles stand beside it, under their run ids."""
DOCUMENT = "release.json"
REPORT = "report.html"


def trust_file(position: int) -> str:
    """Name the copy of one of `Trust.files`. A number stands for its path, which may leave the project."""
    return f"trust/{position + 1}"
