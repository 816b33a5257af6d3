"""Writing findings as DICOM objects: a segmentation, a structured report and a secondary capture."""
