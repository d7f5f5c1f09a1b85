"""Tables and figures of studies and runs. A task's own `report` module chooses them."""
