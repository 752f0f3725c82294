"""What is remembered of each person, and when a track starts and ends."""
