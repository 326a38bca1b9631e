"""Which file of a commit a report's path means."""

import pytest

from evidence.rules.report_paths import SourceTree

FILES = [
    "index.js",
    "src/index.js",
    "web/src/index.js",
    "web/src/cart.js",
    "api/src/index.js",
    "lib/pkg/core.py",
    "a/util.py",
    "b/util.py",
    "one/src/main/java/x/Main.java",
    "two/src/main/java/x/Main.java",
    "go/util.go",
    "go/foo/util.go",
    "util.h",
]


def resolve(*paths, prefix="", roots=(), near=""):
    found = SourceTree(set(FILES), prefix, {"example.com/foo": ["go/"]}).resolve(paths, roots, near)
    return found[paths[0]]


@pytest.mark.parametrize(
    ("paths", "options", "meant"),
    [
        (["src/index.js"], {}, ["src/index.js"]),
        (["./src\\index.js"], {}, ["src/index.js"]),
        (["src/index.js"], {"prefix": "web/"}, ["web/src/index.js"]),
        (["../../lib/pkg/core.py"], {}, ["lib/pkg/core.py"]),
        (["$WORKDIR/snapshot/web/src/index.js"], {"prefix": "api/"}, ["web/src/index.js"]),
        (["$WORKDIR/snapshot/dist/index.js"], {}, []),
        (["pkg/core.py"], {}, ["lib/pkg/core.py"]),
        (["kg/core.py"], {}, []),
        (["$REPO/.venv/lib/python3.13/site-packages/pkg/core.py"], {}, ["lib/pkg/core.py"]),
        (["$REPO/.venv/lib/python3.13/site-packages/other/util.py"], {}, []),
        # The report's other paths, or its own place, show where the tool ran.
        (["src/index.js", "src/cart.js"], {}, ["web/src/index.js"]),
        (["src/index.js"], {"near": "api/coverage/lcov.info"}, ["api/src/index.js"]),
        (["x/Main.java"], {"near": "two/target/site/jacoco.xml"}, ["two/src/main/java/x/Main.java"]),
        (["x/Main.java"], {}, ["one/src/main/java/x/Main.java", "two/src/main/java/x/Main.java"]),
        (["util.py"], {"roots": ["$WORKDIR/snapshot/b", "$WORKDIR/snapshot/lib"]}, ["b/util.py"]),
        (["util.py"], {"roots": ["$WORKDIR/snapshot/a", "$WORKDIR/snapshot/b"]}, ["a/util.py", "b/util.py"]),
        (["util.py"], {"roots": ["a"]}, ["a/util.py"]),
        (["util.py"], {"roots": ["$WORKDIR\\snapshot\\a"]}, ["a/util.py"]),
        (["$WORKDIR/snapshot/b/util.py"], {"roots": ["a"]}, ["b/util.py"]),
        (["/app/lib/pkg/core.py"], {"prefix": "web/"}, ["lib/pkg/core.py"]),
        (["example.com/foo/util.go"], {}, ["go/util.go"]),
        (["example.com/foo/foo/util.go"], {}, ["go/foo/util.go"]),
        # A container's paths are resolved, and those of the system and of dependencies are not.
        (["/app/web/src/index.js", "/app/web/src/cart.js"], {}, ["web/src/index.js"]),
        (["C:\\app\\src\\cart.js"], {"prefix": "web/"}, ["web/src/cart.js"]),
        (["/usr/include/util.h", "$WORKDIR/snapshot/index.js"], {}, []),
        (["/app/node_modules/other/index.js"], {}, []),
    ],
)
def test_a_path_means_these_files(paths, options, meant):
    assert resolve(*paths, **options) == meant
