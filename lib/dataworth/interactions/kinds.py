"""The codes of the splits."""

TRAIN, VALIDATION, TEST, UNSCORED = range(4)
SPLIT_NAMES = ("train", "validation", "test", "unscored")
