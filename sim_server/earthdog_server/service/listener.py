"""The gRPC server around the service: its port, health, reflection and shutdown."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from earthdog_api.errors import UserError
from earthdog_api.service import KEEPALIVE, LIMITS, Address
from earthdog_api.v1 import machine_pb2, machine_pb2_grpc, simulator_pb2, simulator_pb2_grpc
from earthdog_server.service.access import Access
from earthdog_server.service.calls import Service
from earthdog_server.service.logs import log
from earthdog_server.service.machine_calls import MachineService
from earthdog_server.service.workers import start_workers

DRAIN_S = 5
# Each call holds a thread. The spare ones answer health and status when every stream is taken.
_THREADS = LIMITS.streams + 32
_SERVICE = simulator_pb2.DESCRIPTOR.services_by_name["SimulatorService"].full_name
_MACHINES = machine_pb2.DESCRIPTOR.services_by_name["MachineService"].full_name


class Listener:
    def __init__(
        self, address: Address, access: Access, workers: int, tls: tuple[Path, Path] | None
    ) -> None:
        """Starts serving. `tls` is a certificate and its key."""
        if not address.is_loopback and not (tls and access.users):
            raise UserError(
                f"other machines could reach {address}, so it needs both --tls and --tokens: "
                "make them with `earthdog certificate` and `earthdog token`"
            )
        self._server = grpc.server(
            ThreadPoolExecutor(_THREADS),
            interceptors=[access],
            maximum_concurrent_rpcs=_THREADS,
            options=[
                *KEEPALIVE,
                ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
                ("grpc.enable_channelz", 0),
                ("grpc.max_receive_message_length", LIMITS.request_bytes),
            ],
        )
        self.address = Address(address.host, self._bind(address, tls))
        started = self.workers = start_workers(workers)
        self._service = Service(access, started)
        self._health = health.HealthServicer()
        self._health.set(_SERVICE, health_pb2.HealthCheckResponse.SERVING)
        simulator_pb2_grpc.add_SimulatorServiceServicer_to_server(self._service, self._server)
        machine_pb2_grpc.add_MachineServiceServicer_to_server(MachineService(started), self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = (_SERVICE, _MACHINES, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, self._server)
        self._server.start()
        log("listening", address=self.address, workers=workers, tls=bool(tls))

    def drain(self) -> None:
        """Answers the requests in progress, and takes no more."""
        log("draining")
        self._service.draining = True
        self._health.enter_graceful_shutdown()
        self._server.stop(DRAIN_S).wait()
        log("stopped")

    def _bind(self, address: Address, tls: tuple[Path, Path] | None) -> int:
        try:
            if tls:
                return self._server.add_secure_port(str(address), _credentials(*tls))
            return self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise UserError(
                f"cannot listen on {address}: the port is in use, or the address is not this "
                "machine's; stop the other server or give another --address"
            ) from None


def _credentials(certificate: Path, key: Path) -> grpc.ServerCredentials:
    try:
        pair = key.read_bytes(), certificate.read_bytes()
        # gRPC would report a bad pair only as a port that it could not bind.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise UserError(
            f"{certificate} and {key} are not a PEM certificate and its key ({error.strerror}): "
            "make them with `earthdog certificate`"
        ) from None
    return grpc.ssl_server_credentials([pair])
