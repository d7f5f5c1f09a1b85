"""Digs one trench with nothing but gRPC and the generated stubs, as a client in any language would.

Start `earthdog serve`, then run `python examples/stubs_client.py [HOST:PORT]`.
"""

import queue
import struct
import sys

import grpc

from earthdog_api.v1 import excavation_pb2, simulator_pb2, simulator_pb2_grpc

ROWS, COLUMNS = 65, 84

address = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:50051"
channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
requests = queue.SimpleQueue()
responses = simulator_pb2_grpc.SimulatorServiceStub(channel).Simulate(iter(requests.get, None))
heights_mm = [[0] * COLUMNS for _ in range(ROWS)]


def ask(request):
    requests.put(request)
    response = next(responses)
    if response.HasField("refusal"):
        sys.exit(response.refusal.message)
    return response


def see(packed):
    """Adds the states' change to our copy of the depth image."""
    states = excavation_pb2.ExcavationStates()
    packed.Unpack(states)
    change = states.height_m[0]
    top, left, _, columns, *differences = struct.unpack(f"<{len(change) // 2}h", change)
    for place, difference in enumerate(differences):
        row, column = heights_mm[top + place // columns], left + place % columns
        row[column] = (row[column] + difference + 32768) % 65536 - 32768
    return states


ask(simulator_pb2.SimulateRequest(open={"task": "Excavation-v0", "slots": 1}))

# The named soils are an option of the task's proto.
declared = excavation_pb2.DESCRIPTOR.GetOptions().ListFields()[0][1]
soil = next(domain.values for domain in declared.domains if domain.name == "soft-solid")
request = simulator_pb2.SimulateRequest(reset={"slots": [0], "specs": [{"seed": 1}]})
request.reset.specs[0].domain.Pack(excavation_pb2.ExcavationDomain(**soil))
see(ask(request).reset.states)

for dig in range(1, 251):
    request = simulator_pb2.SimulateRequest(step={"slots": [0]})
    request.step.actions.Pack(excavation_pb2.ExcavationActions(swing=[0], radius=[0], depth=[0]))
    outcomes = ask(request).step
    states = see(outcomes.states)
    print(
        f"dig {dig}: {outcomes.rewards[0]:.3f} m3, {states.cleared[0]:.1%} cleared, "
        f"{heights_mm[ROWS // 2][COLUMNS // 2]} mm above the design at the centre"
    )
    if outcomes.terminated[0] or outcomes.truncated[0]:
        break
requests.put(None)
