"""What users hold. Each method labels the result of one function in a lower layer."""
