"""Installs made-up packages, in the layouts of pip and npm."""

import base64
import hashlib
import json
import shutil
import venv


def make_venv(folder):
    """Make an empty virtual environment, and return its site-packages."""
    venv.create(folder, symlinks=True)
    return next(folder.glob("lib/python*/site-packages"))


def install_python(site, name, version, *, installer="pip", editable=None, modules=0):
    module = name.lower()
    for old in site.glob(f"{module}-*.dist-info"):
        shutil.rmtree(old)
    info = f"{module}-{version}.dist-info"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/INSTALLER": installer,
    }
    if editable:
        files[f"{module}.pth"] = f"{editable}\n"
        files[f"{info}/direct_url.json"] = json.dumps(
            {"url": editable.as_uri(), "dir_info": {"editable": True}}
        )
    else:
        files[f"{module}/__init__.py"] = f"VERSION = {version!r}\n"
        files |= {f"{module}/part{number}.py": f"NUMBER = {number}\n" for number in range(modules)}
    record = f"../../../bin/{module},sha256={installer},1\n{info}/RECORD,,\n"
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += f"{path},sha256={digest},{len(text)}\n"
    (site / info / "RECORD").write_text(record)


def install_npm(modules, name, version):
    (modules / name).mkdir(parents=True, exist_ok=True)
    (modules / name / "package.json").write_text(json.dumps({"name": name, "version": version}))
    (modules / name / "index.js").write_text(f"module.exports = {version!r}\n")
