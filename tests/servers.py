"""Real servers for tests: `scarf serve` and a throwaway PostgreSQL, both on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest

from app.ledger.database import Database
from app.ledger.decisions import Ledger
from app.settings import Settings
from model_store import ModelStore
from tests.real_data import unavailable

SCARF = Path(sys.executable).with_name("scarf")
ADMIN_TOKEN = "admin-token-for-tests"
on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def environment(**settings):
    """This process's environment, with only the given `SCARF_` settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("SCARF_")}
    given = {f"SCARF_{name.upper()}": str(value) for name, value in settings.items() if value}
    return kept | given


def run_scarf(*arguments, **settings):
    """The time limit only ends a hang. Training on a busy machine can take minutes."""
    command = [SCARF, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**settings), capture_output=True, text=True, timeout=900
    )


def admin_client(url):
    return httpx.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
        limits=httpx.Limits(keepalive_expiry=60),
        timeout=30,
        trust_env=False,
        verify=False,  # plain HTTP, so spare each client the loading of certificates
    )


class Server:
    """A `scarf serve` process for a `with` block. `settings` become `SCARF_` variables.

    `http` is a client that holds the admin token. A restart keeps the port. `store` may be a dict
    of stores by product.
    """

    def __init__(self, store, workers=1, **settings):
        self.store, self.workers = store, workers
        self.settings = {"admin_token": ADMIN_TOKEN} | settings
        self.port, self.process = 0, None

    def __enter__(self):
        return self.launch().wait()

    def __exit__(self, *_):
        self.stop()

    def launch(self):
        self._lines = []
        arguments = ["--store", self.store]
        if isinstance(self.store, dict):
            arguments = [f"--product={name}={folder}" for name, folder in self.store.items()]
        arguments += ["--port", self.port, "--workers", self.workers]
        self.process = subprocess.Popen(
            [SCARF, "serve", *map(str, arguments)],
            env=environment(**self.settings),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self.http = None
        return self

    def wait(self):
        """Until every worker has started."""
        try:
            wait_until(self._has_started, seconds=120)
        except BaseException:
            self.kill()
            raise
        self.url = re.search(r"Serving on (\S+)", self.log)[1]
        self.port = httpx.URL(self.url).port
        self.http = self.client()
        return self

    def client(self):
        return admin_client(self.url)

    def processes(self):
        return _family(self.process.pid)

    def worker_clients(self):
        """One client for each worker, whose kept-alive connection reaches only that worker."""
        clients = {}
        while len(clients) < self.workers:
            # Freezing the workers already reached leaves the next connection to another.
            with frozen(clients):
                client = self.client()
                stream = client.get("/health/live").extensions["network_stream"]
            address = stream.get_extra_info("client_addr")
            worker = next(
                process
                for process in _family(self.process.pid)
                if any(link.raddr == address for link in process.net_connections())
            )
            clients[worker] = client
        return list(clients.values())

    @property
    def log(self):
        return "".join(self._lines)

    def stop(self):
        """Ask it to drain, and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        """SIGKILL for the server and all its workers."""
        if self.process.stdout.closed:
            return
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()
        if self.http:
            self.http.close()

    def _read_log(self):
        for line in self.process.stdout:
            self._lines.append(line)

    def _has_started(self):
        assert self.process.poll() is None, self.log
        started = len(re.findall(r"Worker \d+ has started", self.log))
        return "Serving on" in self.log and started >= self.workers


class Postgres:
    """A cluster of its own for a `with` block, which can be stopped and started."""

    def __enter__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        initdb = debian[-1] if debian else shutil.which("initdb")
        if initdb is None:
            unavailable("PostgreSQL is not installed")
        self._programs, self._port = Path(initdb).parent, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="scarf-postgres-"))
        if os.geteuid() == 0:
            shutil.chown(self._folder, "postgres")
        self.url = f"postgresql://scarf@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--username=scarf", "--auth=trust", "--no-sync", "--encoding=UTF8")
        self.start()
        return self

    def __exit__(self, *_):
        if self._pid_file.exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "--log", self._folder / "log")

    def stop(self):
        """As in a crash: with no checkpoint and no goodbye."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def frozen(self):
        """Connections stay open, and nothing answers."""
        return frozen(_family(int(self._pid_file.read_text().split()[0])))

    def sql(self, statement):
        """Runs it as the superuser, and gives its rows."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, folder=None):
        """The URL of an empty database. In `folder`, it has a tablespace of the same name."""
        name = f"ledger_{uuid.uuid4().hex}"
        if folder:
            owner = self._folder.stat()
            os.chown(folder, owner.st_uid, owner.st_gid)
            self.sql(f"CREATE TABLESPACE {name} LOCATION '{folder}'")
        self.sql(f"CREATE DATABASE {name} TABLESPACE {name if folder else 'DEFAULT'}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    @property
    def _pid_file(self):
        return self._folder / "data" / "postmaster.pid"

    def _run(self, program, *arguments):
        as_owner = ["runuser", "-u", "postgres", "--"] if os.geteuid() == 0 else []
        command = [*as_owner, self._programs / program, "-D", self._folder / "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


class PgBouncer:
    """A pooler in transaction mode for a `with` block, in front of the database at `url`."""

    def __init__(self, url, sessions=2):
        self._behind, self._sessions = httpx.URL(url), sessions

    def __enter__(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            unavailable("PgBouncer is not installed")
        behind, port = self._behind, free_port()
        self._folder = Path(tempfile.mkdtemp(prefix="scarf-pgbouncer-"))
        settings = self._folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host={behind.host} port={behind.port} user={behind.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
            f"default_pool_size = {self._sessions}\n"
        )
        as_owner = ["--user", "postgres"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen([program, "--quiet", *as_owner, settings])
        self.url = str(behind.copy_with(port=port))
        _wait_for_port(self._process, port)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


class Nginx:
    """A proxy for a `with` block, which ends TLS in front of `url` as the manual sets it up."""

    def __init__(self, url, folder):
        self._behind, self._folder = url, folder

    def __enter__(self):
        program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        if program is None:
            unavailable("nginx is not installed")
        folder, port = self._folder, free_port()
        folder.mkdir()
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key -out cert"
        subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
        manual = (Path(__file__).parents[1] / "docs/how-to/access.md").read_text()
        location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {} http { access_log off;"
            + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
            + f"server {{ listen 127.0.0.1:{port} ssl;"
            + "ssl_certificate cert; ssl_certificate_key key;"
            + location.replace("http://127.0.0.1:8000", self._behind)
            + "} }"
        )
        self._process = subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "log"])
        self.url = f"https://127.0.0.1:{port}"
        _wait_for_port(self._process, port)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()


def _wait_for_port(process, port):
    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listens)


@contextmanager
def database_url(database):
    """The `database_url` setting for a fresh "sqlite" or "postgresql" ledger."""
    if database == "sqlite":
        yield None
    else:
        with Postgres() as postgres:
            yield postgres.url


@contextmanager
def open_ledger(store, url=None, **settings):
    with closing(Database.configured(store, Settings(database_url=url, **settings))) as database:
        ledger = Ledger(database)
        ledger.store = ModelStore(store)  # so that made-up traffic carries its versions' checksums
        yield ledger


@contextmanager
def frozen(processes):
    processes = list(processes)
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def _family(pid):
    parent = psutil.Process(pid)
    return [parent, *parent.children()]
