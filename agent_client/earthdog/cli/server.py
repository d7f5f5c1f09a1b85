"""`earthdog serve` and `status`, and the two commands that set up a shared server."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from earthdog.cli.flags import Json
from earthdog.cli.output import print_json, print_result, print_table
from earthdog_api.errors import UserError

DEFAULT_ADDRESS = "127.0.0.1:50051"


def serve(
    *,
    address: str = DEFAULT_ADDRESS,
    workers: int = 1,
    max_envs: Annotated[int, Parameter(validator=validators.Number(gte=1, lt=2**31))] = 16384,
    tls: Path | None = None,
    tokens: Path | None = None,
) -> None:
    """Run a simulator server.

    Parameters
    ----------
    address
        HOST:PORT to listen on. Port 0 picks a free one. Beyond loopback, add --tls and --tokens.
    workers
        How many cores to simulate on.
    max_envs
        The most environments that all clients together may hold.
    tls
        A folder with certificate.pem and key.pem, from `earthdog certificate`.
    tokens
        The file of those who may connect, from `earthdog token`.
    """
    from earthdog.client.launcher import become_server

    become_server(address, workers, max_envs, tls, tokens)


def status(*, server: str | None = None, json: Json = False) -> None:
    """Show a server's load.

    Parameters
    ----------
    server
        HOST:PORT. By default EARTHDOG_SERVER, or else 127.0.0.1:50051.
    """
    from earthdog.connection import named_server, server_status

    result = server_status(named_server(server) or DEFAULT_ADDRESS)
    if json:
        print_json(result)
        return
    print_result({name: value for name, value in result.items() if name != "users"}, as_json=False)
    if users := result["users"]:
        print_table([{"token": name, **load} for name, load in users.items()])


def certificate(*hosts: str, out: Path = Path("tls")) -> None:
    """Make a shared server's TLS certificate and key.

    Parameters
    ----------
    hosts
        Each name or IP address by which clients will reach the server.
    out
        The folder to write, for `earthdog serve --tls`.
    """
    from earthdog.client.credentials import write_certificate

    if not hosts:
        raise UserError("no host given: add the name or IP address that clients will use")
    path = write_certificate(out, hosts)
    print(f"wrote {path}: clients set EARTHDOG_CA to a copy of it", file=sys.stderr)


def token(name: str, /, *, max_envs: int = 1024, tokens: Path = Path("tokens.toml")) -> None:
    """Make a token for one user of a shared server, and print it.

    Parameters
    ----------
    name
        Whose it is, for the server's log and status.
    max_envs
        The most environments that it may hold at once.
    tokens
        The file to add it to, for `earthdog serve --tokens`.
    """
    from earthdog.client.credentials import add_token

    print(add_token(tokens, name, max_envs))
    print(f"added {name} to {tokens}: they set EARTHDOG_TOKEN to this token", file=sys.stderr)
