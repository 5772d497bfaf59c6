"""Argument parsing and printing. A command imports its work only when it runs."""
