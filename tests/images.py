"""Images for tests, made of this machine's own files without a network."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from project import require

PYTHON_PATH = "/opt/of-the-image"


def make_sandbox(folder, programs=("bash", "sh", "sleep", "cksum"), with_python=True):
    """Make a root folder that has a marker and variables of its own. Its Python lists a `torch 9.9`."""
    for name in ("usr/bin", "dev", "proc", "sys", "tmp", "var/tmp", "etc", ".singularity.d/env"):
        (folder / name).mkdir(parents=True)
    (folder / "bin").symlink_to("usr/bin")
    (folder / "marker").write_text("1\n")
    variables = folder / ".singularity.d/env/90-environment.sh"
    variables.write_text(f"export PYTHONPATH={PYTHON_PATH}\nexport OF_IMAGE=image\nexport CONTESTED=image\n")
    for program in programs:
        shutil.copy(found := shutil.which(program), folder / "usr/bin" / program)
        _copy_libraries(folder, found)
    if with_python:
        _add_python(folder)
    return folder


def _add_python(folder):
    (metadata := folder / PYTHON_PATH[1:] / "torch-9.9.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: torch\nVersion: 9.9\n")
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    _copy(folder, python)
    (folder / "usr/bin/python3").symlink_to(python)
    unneeded = shutil.ignore_patterns("test", "*-packages", "config-*", "idlelib", "ensurepip", "*.opt-*")
    shutil.copytree(library, folder / library.relative_to("/"), ignore=unneeded, copy_function=shutil.copy2)
    _copy_libraries(folder, python, *library.glob("lib-dynload/*.so"))


def _copy_libraries(folder, *programs):
    listed = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", listed)):
        _copy(folder, Path(library))


def _copy(folder, file):
    if not (copy := folder / file.relative_to("/")).exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)


def hosts_software():
    """Return the variable that lends a bare image this machine's programs and packages, such as PyTorch."""
    folders = {"/usr", "/lib", "/lib64", "/etc/alternatives", sys.prefix, sys.base_prefix}
    return {"APPTAINER_BIND": ",".join(sorted(filter(os.path.exists, folders)))}


def require_apptainer():
    works = shutil.which("apptainer") and not subprocess.run(["unshare", "--user", "true"]).returncode
    require(works, "Apptainer on PATH, and user namespaces")
