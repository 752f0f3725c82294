"""Training the crossing model, on JAAD's labels alone."""
