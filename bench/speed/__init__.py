"""Measures how fast lathe converts, how it scales, and how fast what it writes runs."""
