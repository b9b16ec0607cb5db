"""Run PyCUDA's own test suite, unmodified, through pycudac.compat.

    python tests/conformance/run.py [--huge] [--no-version-skips] [pytest arguments]

The first run downloads the suite, and pytools, which one of its tests imports, into downloads/
beside this file. Later runs need no network.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

VERSION = "2025.1.2"
HERE = Path(__file__).resolve().parent
DOWNLOADS = HERE / "downloads"
SUITE = DOWNLOADS / f"pycuda-{VERSION}"


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def download():
    DOWNLOADS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
        staged = Path(scratch, "suite")
        pip("download", "--no-deps", "--no-binary=pycuda", "-d", scratch, f"pycuda=={VERSION}")
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            for member in archive:
                *folders, name = member.name.split("/")[1:] or [""]
                if member.isfile() and folders in (["test"], ["doc"]):
                    (staged / folders[0]).mkdir(parents=True, exist_ok=True)
                    with open(staged / folders[0] / name, "wb") as file:
                        shutil.copyfileobj(archive.extractfile(member), file)
        pip("install", "--no-compile", "--target", staged / "site", "pytools")
        # With this, neither this project's pytest settings nor its conftest.py apply.
        (staged / "pytest.ini").write_text("[pytest]\ntestpaths = test\n")
        staged.rename(SUITE)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--download-only", action="store_true", help="run no tests")
    parser.add_argument(
        "--huge",
        nargs="?",
        const="also",
        default="no",
        choices=["no", "also", "only"],
        help="the five tests that need up to 17 GB on the GPU",
    )
    parser.add_argument(
        "--no-version-skips",
        action="store_true",
        help="run the texture, surface and take tests, which skip themselves from CUDA 12 on",
    )
    options, pytest_arguments = parser.parse_known_args()
    if not SUITE.exists():
        download()
    if options.download_only:
        return 0

    command = [sys.executable, "-m", "pytest", "-p", "pycudac.compat", "-p", "selection"]
    command += ["-p", "no:cacheprovider", f"--huge={options.huge}"]
    if options.no_version_skips:
        command.append("--no-version-skips")
    inherited = [
        os.path.abspath(p) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p
    ]
    # A build in the checkout comes before an installed pycudac.
    checkout = HERE.parent.parent
    built = [checkout] if any((checkout / "pycudac").glob("_core.*.so")) else []
    paths = os.pathsep.join(map(str, [HERE, *inherited, *built, SUITE / "site"]))
    environment = {**os.environ, "PYTHONPATH": paths}
    return subprocess.run([*command, *pytest_arguments], cwd=SUITE, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
