"""The excavation task: a PyBullet machine over a compiled height field."""
