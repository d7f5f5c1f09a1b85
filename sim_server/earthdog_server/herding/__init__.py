"""The sheepdog task: two wheeled robots, a walled field and a cage."""
