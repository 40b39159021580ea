"""Work that leaves the HTTP process: the worker processes, their tasks, and durable jobs."""
