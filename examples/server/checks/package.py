"""Check the built package, in TAP. With nothing built, nothing leaks, so that is checked first."""

import zipfile
from pathlib import Path

names = []
for path in Path("dist").glob("*.zip"):
    with zipfile.ZipFile(path) as package:
        names += package.namelist()
leaked = [name for name in names if name.startswith("checks/")]

print("1..2")
print("ok" if "server.py" in names else "not ok", "1 - the server was built into a package")
print("not ok" if leaked else "ok", "2 - no test-only file is in the package")
for name in leaked:
    print(f"# leaked: {name}")
