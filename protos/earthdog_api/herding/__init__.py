"""What both sides need to know of Herding-v0."""
