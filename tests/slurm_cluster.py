"""A real one-node Slurm, in a network namespace of its own that has only a loopback device."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare", "nsenter")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def configuration(folder):
    host = socket.gethostname().split(".")[0]
    settings = {
        "ClusterName": "crohnlab",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": "root",
        # A requeued job waits until its old credential has expired.
        "AuthInfo": f"socket={folder}/munge,cred_expire=5",
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
        "SlurmdParameters": "config_overrides",
        "MailProg": "/bin/true",
        "MaxArraySize": 2,  # so that even a small sweep takes several arrays
        "GresTypes": "gpu",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:2",
        "PartitionName": "test Nodes=ALL Default=YES",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


@contextmanager
def slurm():
    """Gives a function that runs a command beside the cluster, and returns what it printed."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        log = stack.enter_context((folder / "log").open("w"))

        def start(*words):
            process = subprocess.Popen(words, env=environment, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        network = Path(f"/proc/{start('unshare', '--net', 'sleep', 'infinity').pid}/ns/net")
        wait_for(lambda: network.readlink() != Path("/proc/self/ns/net").readlink())
        inside = ["nsenter", f"--net={network}"]

        def run(*words, status=0):
            words = [*inside, *map(str, words)]
            ended = subprocess.run(
                words, env=environment, capture_output=True, text=True, timeout=400
            )
            assert status in (None, ended.returncode), ended.stderr + ended.stdout
            return ended.stderr if status else ended.stdout

        run("ip", "link", "set", "lo", "up")
        run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # name lookup wants a second one
        (folder / "slurm.conf").write_text(configuration(folder))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        for stand_in in ("gpu0", "gpu1"):
            os.mkfifo(folder / stand_in)
        run("mungekey", "--keyfile", folder / "key")
        files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed")]
        start(*inside, "munged", "--foreground", f"--socket={folder / 'munge'}", *files)
        wait_for((folder / "munge").exists)
        start(*inside, "slurmctld", "-D")
        start(*inside, "slurmd", "-D")
        wait_for(
            lambda: run("sinfo", "--noheader", "--format=%t", status=None).strip() == "idle", 60
        )
        stack.callback(run, "scancel", "--me")
        yield run
