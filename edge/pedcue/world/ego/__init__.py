"""How the vehicle moves, and how the camera sits on it."""
