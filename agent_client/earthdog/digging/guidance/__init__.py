"""What both digging tasks tell a real machine, and how they place it."""
