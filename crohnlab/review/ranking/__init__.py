"""Readers rank the saliency maps of each frame, blind to the methods that made them."""
