"""Getting results to a destination: C-STORE, STOW-RS and storage commitment."""
