"""What all networks share: layers, teachers, optimisers, checkpoints and the training loop."""
