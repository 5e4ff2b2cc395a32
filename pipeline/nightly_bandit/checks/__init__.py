"""Looking over the logs: for faults that hold a night, and for an app that misbehaves."""
