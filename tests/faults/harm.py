"""Kills, full disks and peak memory, for commands that run in a process of their own."""

import contextlib
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]


def launch(module, *words):
    command = [sys.executable, "-m", "tests.evaluation.toy", module, *map(str, words)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)


def remains_of_kills(process, folder, count):
    """Copies of `folder` as kills at up to `count` random moments would have left it.

    A stopped process has on disk what a killed one has, and can go on to the next moment.
    """
    rng, copies, last = random.Random(0), [], []
    try:
        while True:
            time.sleep(rng.uniform(0, 0.004))
            os.kill(process.pid, signal.SIGSTOP)
            status = os.waitpid(process.pid, os.WUNTRACED)[1]
            if not os.WIFSTOPPED(status):
                assert status == 0, "the uninterrupted run failed"
                return rng.sample(copies, min(count, len(copies)))
            now = sorted((path, path.stat().st_size) for path in folder.rglob("*"))
            if now != last:
                copies.append(shutil.copytree(folder, Path(f"{folder}-killed{len(copies)}")))
            last = now
            os.kill(process.pid, signal.SIGCONT)
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def full_disk(file_bytes):
    """No file of this process can grow beyond this size. Python ignores the signal for it."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def peak_memory(process):
    """In kB. Linux starts a child's own count, unlike its `ru_maxrss`, from nothing."""
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(OSError, IndexError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(status.split("VmHWM:")[1].split()[0])
        time.sleep(0.02)
    assert process.returncode == 0
    return peak
