"""Lists the files below a folder, quickly."""

import os
from collections.abc import Callable, Iterator


def walk(top: str, enters: Callable[[str], bool] = bool) -> Iterator[os.DirEntry[str]]:
    """Every file and link below `top`, outside .git and the folders that `enters` refuses."""
    folders = [top]
    while folders:
        try:
            entries = list(os.scandir(folders.pop()))
        except OSError:
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif entry.name != ".git" and enters(entry.path):
                folders.append(entry.path)
