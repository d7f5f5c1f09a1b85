"""What a recorded run says of the simulator, and the job that it leaves."""
