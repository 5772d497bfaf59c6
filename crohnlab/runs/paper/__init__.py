"""What a paper needs from a run, with nothing that names a patient, a file or a frame."""
