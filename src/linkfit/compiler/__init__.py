"""Row terms: arithmetic that is written once, runs on arrays, and can be compiled into a sweep."""
