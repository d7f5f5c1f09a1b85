"""Every task as a Gymnasium environment, single or batched."""
