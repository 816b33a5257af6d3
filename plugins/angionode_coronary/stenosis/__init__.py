"""Finding and measuring narrowings."""
