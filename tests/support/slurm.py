"""A real one-node Slurm cluster on loopback, behind a real SSH login node.

    with Cluster(tmp_path / "cluster", slots=2) as cluster:
        cli.run(cluster, directory, HONEST, "--slurm")      # a Cluster is an SshServer
        cluster.jobs()                                      # {"1": "COMPLETED", "2": "PENDING"}
        cluster.slurm("scancel", "2")                       # any Slurm command, as the administrator
        cluster.slurm("scontrol", "update", "PartitionName=main", "State=DOWN")  # jobs stay queued

The account can `sbatch`, `squeue` and `scancel`. Its jobs run as that account and see `cluster.home`.
A job takes one slot unless it asks for more CPUs. There is no accounting, so `sacct` does not work.
`cluster.stop()` stops the login node's SSH alone. Mark a test with `needs_slurm` and `pytest.mark.slurm`.
"""

import contextlib
import os
import pwd
import socket
import subprocess

import pytest

from tests.support.cli import wait_for
from tests.support.ssh import ROOT, SshServer, find_program

needs_slurm = pytest.mark.skipif(
    not all(map(find_program, ("munged", "slurmctld", "slurmd", "sbatch"))), reason="Slurm is not installed"
)

_CONFIGURATION = """\
ClusterName=test
SlurmctldHost={hostname}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={administrator}
SlurmdUser={administrator}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
ReturnToService=2
KillWait=3
NodeName=node NodeHostname={hostname} NodeAddr=127.0.0.1 CPUs={slots} RealMemory=4096
PartitionName=main Nodes=node Default=YES MaxTime=INFINITE State=UP
"""
# The daemons listen on the address of their host's name, so under root they get a name of their own.
_AS_LOCALHOST = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]


class Cluster(SshServer):
    def __init__(self, directory, *, slots=2, **server):
        super().__init__(directory, **server)
        self.slots = slots
        self._daemons = []

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            super().__enter__()
            undo.push(self)
            self._start_munge()
            self._start_slurm()
            undo.pop_all()
        return self

    def __exit__(self, *error):
        self.stop()
        try:
            if len(self._daemons) == 3 and all(daemon.poll() is None for daemon in self._daemons):
                self.slurm("scancel", "--partition=main")
                wait_for(lambda: not self.slurm("squeue", "--noheader"))
        finally:
            for daemon in reversed(self._daemons):
                _end(daemon)
            super().__exit__(*error)

    def slurm(self, *command):
        """Run a Slurm command as the cluster's administrator, and return what it printed."""
        done = subprocess.run(command, env=self._slurm_environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def jobs(self):
        """Each job's state by its id, ended jobs included."""
        listing = self.slurm("squeue", "--noheader", "--states=all", "--format=%i %T")
        return dict(line.split() for line in listing.splitlines())

    @property
    def _folder(self):
        return self._base / "slurm"

    @property
    def _slurm_environment(self):
        return {**self._environment, "SLURM_CONF": str(self._folder / "slurm.conf")}

    def _write_login(self):
        super()._write_login()
        first, rest = self._login.read_text().split("\n", 1)
        self._login.write_text(f"{first}\nexport SLURM_CONF={self._folder}/slurm.conf\n{rest}")

    def _start_munge(self):
        folder = self._folder
        for path in (folder, folder / "state", folder / "spool"):
            path.mkdir()
            path.chmod(0o755)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._launch("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        self._await((folder / "munge.socket").exists)

    def _start_slurm(self):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
            controller_port, node_port = one.getsockname()[1], two.getsockname()[1]
        configuration = self._folder / "slurm.conf"
        configuration.write_text(
            _CONFIGURATION.format(
                hostname="localhost" if ROOT else socket.gethostname().partition(".")[0],
                controller_port=controller_port,
                node_port=node_port,
                administrator=pwd.getpwuid(os.getuid()).pw_name,
                folder=self._folder,
                slots=self.slots,
            )
        )
        configuration.chmod(0o644)
        self._launch("slurmctld", "-D", "-i")
        self._await(lambda: _listens(controller_port))
        self._launch("slurmd", "-D", "-N", "node")
        self._await(lambda: self.slurm("sinfo", "--noheader", "--format=%T") == "idle")

    def _launch(self, program, *arguments):
        """In the login node's kind of namespace, where the account exists."""
        command = self._in_namespace([*(_AS_LOCALHOST if ROOT else []), find_program(program), *arguments])
        with (self.directory / f"{program}.log").open("ab") as log:
            daemon = subprocess.Popen(
                command,
                env=self._slurm_environment,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._daemons.append(daemon)

    def _await(self, condition):
        def ready():
            logs = (path.read_text() for path in self.directory.glob("*.log"))
            assert all(daemon.poll() is None for daemon in self._daemons), "\n".join(logs)
            return condition()

        wait_for(ready)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _end(daemon):
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()
