"""What is copied on to a freshly written card, and the scripts that its first start runs."""
