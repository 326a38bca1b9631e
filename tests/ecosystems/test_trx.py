"""TRX from `dotnet test`. A small adapter stands in for a test framework, so no package is needed."""

import subprocess
from pathlib import Path

import pytest

from tests.ecosystems.proving import need
from tests.recorder.running import configure

pytestmark = pytest.mark.ecosystem

ADAPTER = """
using System;
using System.Collections.Generic;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;
[FileExtension(".dll"), DefaultExecutorUri("executor://shop"), ExtensionUri("executor://shop")]
public class Adapter : ITestDiscoverer, ITestExecutor {
  public void DiscoverTests(
    IEnumerable<string> all, IDiscoveryContext context, IMessageLogger log, ITestCaseDiscoverySink sink) {}
  public void Cancel() {}
  public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle host) {}
  public void RunTests(IEnumerable<string> all, IRunContext context, IFrameworkHandle host) {
    foreach (var word in Environment.GetEnvironmentVariable("OUTCOMES").Split(' ')) {
      if (word == "error") { host.SendMessage(TestMessageLevel.Error, "cleanup failed"); continue; }
      var test = new TestCase("Shop.Cart." + word, new Uri("executor://shop"), "Shop");
      host.RecordResult(new TestResult(test) { Outcome = Enum.Parse<TestOutcome>(word) });
    }
  }
}
"""
SETTINGS = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


def newest(option, prefix=""):
    """The folder of the newest SDK or runtime that `dotnet` lists, as `[name] version [parent]`."""
    listing = subprocess.run(["dotnet", option], capture_output=True, text=True, check=True).stdout
    lines = [line for line in listing.splitlines() if line.startswith(prefix)]
    if not lines:
        pytest.skip("needs the .NET SDK")
    words, _, parent = lines[-1].partition(" [")
    return Path(parent.removesuffix("]"), words.split()[-1])


@pytest.fixture(scope="module")
def dotnet_test(tmp_path_factory):
    need("dotnet")
    sdk, runtime = newest("--list-sdks"), newest("--list-runtimes", "Microsoft.NETCore.App")
    folder = tmp_path_factory.mktemp("adapter")
    (folder / "Adapter.cs").write_text(ADAPTER)
    libraries = [runtime / f"System.{name}.dll" for name in ("Runtime", "Private.CoreLib", "Private.Uri")]
    libraries.append(sdk / "Microsoft.VisualStudio.TestPlatform.ObjectModel.dll")
    compiler = ["dotnet", sdk / "Roslyn/bincore/csc.dll", "-t:library", "-out:Shop.TestAdapter.dll"]
    subprocess.run(
        [
            "env",
            *map("=".join, SETTINGS.items()),
            *compiler,
            *(f"-r:{each}" for each in libraries),
            "Adapter.cs",
        ],
        cwd=folder,
        check=True,
    )
    return f"dotnet test {folder}/Shop.TestAdapter.dll --framework net{runtime.name.partition('.')[0]}.0"


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ("Passed Skipped", ["PASS", 1, 0, 1]),
        ("Passed Failed", ["FAIL", 1, 1, 0]),
        ("Passed error", ["ERROR", 1, 0, 0]),
    ],
)
def test_the_report_alone_gives_the_verdict(repo, dotnet_test, outcomes, expected):
    configure(
        repo,
        {},
        command=dotnet_test + " --logger trx --results-directory {out} || :",
        env=SETTINGS | {"OUTCOMES": outcomes},
        result={"format": "trx", "path": "{out}/*.trx"},
    )
    done = repo.run()
    assert [done.json[key] for key in ("result", "passed", "failed", "skipped")] == expected, done.stdout
