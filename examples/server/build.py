"""Pack the files that package.txt names into dist/farm.zip, the same bytes each time."""

import zipfile
from pathlib import Path

files = sorted(path for pattern in Path("package.txt").read_text().split() for path in Path().glob(pattern))
if files:
    Path("dist").mkdir(exist_ok=True)
    with zipfile.ZipFile("dist/farm.zip", "w") as package:
        for path in files:
            package.writestr(zipfile.ZipInfo(path.as_posix()), path.read_bytes())
print(f"packed {len(files)} files")
