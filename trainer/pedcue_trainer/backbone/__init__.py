"""Learned channels for a forest: the network, its training and its int8 form."""
