"""What `pedcue doctor` and `pedcue bench` find out about a unit."""
