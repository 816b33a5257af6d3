"""Writing a plugin's findings as DICOM objects and files."""
