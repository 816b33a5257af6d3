"""Finding the contrast-filled tree in one frame."""
