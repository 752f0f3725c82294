"""Training crops: planned as a few numbers on the CPU, and drawn on the training device."""
