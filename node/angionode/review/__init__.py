"""What the review pages show and change: the studies of a node or of a folder, and a reader's work on them."""
