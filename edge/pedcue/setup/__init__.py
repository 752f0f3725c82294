"""The fitting page: a process beside the service, for a technician's phone."""
