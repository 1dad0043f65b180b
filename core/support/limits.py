"""Bounds on input, set above real use. Past them comes a refusal, before memory is spent."""

MEGAPIXELS = 250
PHOTO_MB = 200
TEXT_FILE_MB = 500
UPLOAD_MB = 1000
ZIP_FILES = 100_000
ZIP_MB = 20_000
SENTENCE_WORDS = 400
CANDIDATES = 100
CANDIDATE_SENTENCES = 4000
CANDIDATE_WORDS = 5000  # different ones; the distances between them grow with the square
