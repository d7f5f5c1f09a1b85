"""The simulators, and the gRPC service in front of them. Run it with `earthdog serve`."""
