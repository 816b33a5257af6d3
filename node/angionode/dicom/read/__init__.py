"""Reading DICOM files: the header, the frames, and what the header says about them."""
