"""Scoring at scale: files of any size, and Ray."""
