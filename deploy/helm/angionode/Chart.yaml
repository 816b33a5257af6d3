apiVersion: v2
name: angionode
description: A DICOM node that reads coronary angiograms. Research use only.
version: 0.2.0
appVersion: 0.2.0
