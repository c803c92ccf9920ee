"""Text and pictures. These take frames and plain records, and compute no statistics."""
