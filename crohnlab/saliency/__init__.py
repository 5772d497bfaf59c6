"""Saliency maps of trained networks, and checks of them."""
