"""The server's process. `earthdog serve` and a client's private server both start here."""

import argparse
import contextlib
import logging
import os
import queue
import signal
import sys
import threading
from pathlib import Path

from earthdog_api.errors import UserError
from earthdog_api.service import LIMITS, READY, Address
from earthdog_api.tasks import TASKS
from earthdog_server.service.access import Access, Account
from earthdog_server.service.listener import Listener
from earthdog_server.service.logs import start_logging
from earthdog_server.service.rehearsal import rehearse


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Start this with `earthdog serve`.")
    parser.add_argument("--address", default="127.0.0.1:0")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--max-envs", type=int, default=16384)
    parser.add_argument("--tls", nargs=2, type=Path, metavar=("CERTIFICATE", "KEY"))
    parser.add_argument(
        "--user", nargs=3, action="append", default=[], metavar=("NAME", "TOKEN_HASH", "MAX_ENVS")
    )
    parser.add_argument("--private", action="store_true", help="log only faults; end with stdin")
    parser.add_argument("--task", choices=TASKS, help="load its simulator at once")
    return parser.parse_args()


def _end_with_stdin() -> None:
    # The system closes the parent's end of the pipe however the parent ends.
    sys.stdin.buffer.read()
    os._exit(0)


def main() -> None:
    arguments = _parse_arguments()
    start_logging(logging.ERROR if arguments.private else logging.INFO)
    if arguments.private:
        threading.Thread(target=_end_with_stdin, daemon=True).start()
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: signals.put(caught))

    streams = LIMITS.streams if arguments.private else LIMITS.streams_per_token
    users = {digest: Account(name, int(cap), streams) for name, digest, cap in arguments.user}
    access = Access(arguments.max_envs, users)
    try:
        address = Address.parse(arguments.address)
        listener = Listener(address, access, arguments.workers, arguments.tls)
    except UserError as error:
        sys.exit(f"earthdog: {error}")
    if arguments.task:
        with contextlib.suppress(Exception):  # The client's own request will name any fault.
            rehearse(TASKS[arguments.task], listener.workers)
    print(f"{READY}{listener.address}", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Nobody reads stdout from here on.
    signals.get()
    listener.drain()
    os._exit(0)  # Without waiting for a simulation that nobody will receive.


if __name__ == "__main__":
    main()
