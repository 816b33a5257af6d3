"""The coronary tree as centrelines."""
