apiVersion: v2
name: angionode
description: A DICOM node that reads coronary angiograms. Research use only.
version: 0.3.0
appVersion: 0.3.0
