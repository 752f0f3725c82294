"""Where the cues go: files, the terminal, the vehicle's links and the driver's alert."""
