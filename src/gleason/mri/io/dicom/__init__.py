"""DICOM series, SEG and RTSTRUCT."""
