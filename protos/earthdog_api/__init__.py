"""What the server, the log and the agents agree on: the protos, and their form in numpy."""
