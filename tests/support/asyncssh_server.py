"""Serve the one SSH connection on stdin, as `sshd -i` does: HOST_KEY AUTHORIZED_KEYS USER LOGIN_SCRIPT."""

import asyncio
import contextlib
import os
import socket
import sys
from subprocess import PIPE

import asyncssh


async def copy(source, sink):
    with contextlib.suppress(OSError, asyncssh.Error):
        while data := await source.read(1 << 18):
            sink.write(data)
            await sink.drain()


async def serve(host_key, authorized_keys, user, login):
    class Server(asyncssh.SSHServer):
        def connection_made(self, connection):
            self.connection = connection

        def begin_auth(self, username):
            if username == user and os.path.getsize(authorized_keys):
                self.connection.set_authorized_keys(authorized_keys)
            return True

    async def session(process):
        environment = {"SSH_CLIENT": "127.0.0.1 0 0", "SSH_ORIGINAL_COMMAND": process.command}
        child = await asyncio.create_subprocess_exec(
            login, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
        )
        feeding = asyncio.create_task(copy(process.stdin, child.stdin))
        feeding.add_done_callback(lambda _: child.stdin.close())
        await asyncio.gather(copy(child.stdout, process.stdout), copy(child.stderr, process.stderr))
        process.exit(await child.wait())

    connection = await asyncssh.run_server(
        socket.socket(fileno=0),
        server_factory=Server,
        server_host_keys=[host_key],
        process_factory=session,
        encoding=None,
    )
    await connection.wait_closed()
    os._exit(0)  # asyncio would kill the commands on its way out, which sshd does not


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
