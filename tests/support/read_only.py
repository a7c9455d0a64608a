"""Checkouts that nobody may write to."""

import os
import shutil
import subprocess

# Put before a command. Root would write whatever a file's mode says, so it gives that right up.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


def check_out(source, target, empty_folders=()):
    """A read-only copy whose files have new times, as after `git clone`. Only `empty_folders` can be written to."""
    ignored = shutil.ignore_patterns(".quadflow", "__pycache__", "out")
    shutil.copytree(source, target, ignore=ignored, copy_function=shutil.copyfile)
    for name in empty_folders:
        (target / name).mkdir()
    subprocess.run(["chmod", "-R", "a-w", target], check=True)
    for name in empty_folders:
        (target / name).chmod(0o755)
    refused = subprocess.run([*OBEYING_MODES, "touch", target / "written"], capture_output=True)
    assert b"Permission denied" in refused.stderr
    return target


def remove(checkout):
    subprocess.run(["chmod", "-R", "u+w", checkout], check=True)
    shutil.rmtree(checkout)


def swap(link, checkout):
    """Point the link at another checkout and delete the old one, as git-sync does."""
    old = link.resolve() if link.is_symlink() else None
    link.with_suffix(".new").symlink_to(checkout)
    link.with_suffix(".new").replace(link)
    if old:
        remove(old)
