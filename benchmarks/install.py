"""Install the last commit as a user would, in new environments outside the checkout, and run the demo.

python benchmarks/install.py            # from the wheel and from a git URL, both in read-only folders
python benchmarks/install.py --lowest   # the tests, with every dependency at its lower bound
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv"]


def run(*command, ok=True, cwd=None, **variables):
    """What the command writes. Only the folders named by `variables` can serve as its kernel cache."""
    environment = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "PYTHONPATH")}
    done = subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True)
    if (done.returncode == 0) != ok:
        sys.exit(f"FAILED: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def check(claim, holds):
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def install(folder, *what):
    run(*UV, "venv", "--python", sys.executable, folder)
    run(*UV, "pip", "install", "--link-mode", "copy", "--python", folder, *what)
    return Path(folder, "bin").resolve()


def forbid_caching(scripts):
    """Root ignores permissions, so a file takes the name of each cache folder."""
    for source in scripts.parent.glob("lib/*/site-packages/everlearn/**/__init__.py"):
        source.with_name("__pycache__").touch()


def from_the_wheel():
    run(*UV, "build", "--out-dir", "dist", "source")  # builds the sdist, and the wheel from that
    [wheel] = Path("dist").glob("*.whl")
    check("the wheel, built from the sdist, has py.typed", "everlearn/py.typed" in zipfile.ZipFile(wheel).namelist())
    scripts, cache = install("wheel", wheel), str(Path("cache").resolve())
    forbid_caching(scripts)
    installed = run(*UV, "pip", "freeze", "--python", "wheel").lower().split()
    check("no PyTorch, Java or Ray", not {line.split("==")[0] for line in installed} & {"torch", "jpype1", "ray"})
    check("the demo runs from a read-only install", "% of" in run(scripts / "everlearn", "demo", XDG_CACHE_HOME=cache))
    check("its kernels are cached", "Compiling" not in run(scripts / "everlearn", "demo", XDG_CACHE_HOME=cache))
    for extra in "torch", "river":
        said = run(scripts / "python", "-c", f"import everlearn.integrations.{extra}", ok=False, XDG_CACHE_HOME=cache)
        check(f"without {extra}, the error names the command", f'pip install "everlearn[{extra}]"' in said)


def from_git():
    scripts = install("git", f"git+{CHECKOUT.as_uri()}")
    forbid_caching(scripts)
    shown = run(scripts / "everlearn", "demo", XDG_CACHE_HOME=os.devnull)
    check("the demo runs from a git URL, with no folder to cache kernels in", "% of" in shown)


def at_the_lower_bounds():
    scripts = install("lowest", "--resolution", "lowest-direct", "./source[test,river]")
    print(run(scripts / "python", "-m", "pytest", "-m", "not extras", cwd="source").splitlines()[-1])
    print(run(scripts / "python", "-m", "pytest", "tests/integrations/test_river.py", cwd="source").splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lowest", action="store_true")
    steps = [at_the_lower_bounds] if parser.parse_args().lowest else [from_the_wheel, from_git]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        run("git", "clone", CHECKOUT, "source")
        for step in steps:
            step()
