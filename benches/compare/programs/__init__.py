"""Peers that are Python libraries, as programs that run in a process of their own."""
