"""Receiving and sending: the DICOM port, C-STORE, STOW-RS, storage commitment, and the patches to pynetdicom."""
