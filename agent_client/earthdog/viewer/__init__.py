"""Pages that stand alone in a browser, and the scenes that a task's kit puts on them."""
