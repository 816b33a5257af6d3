"""What a reader can change in a saved result. docs/review.md describes each correction."""
