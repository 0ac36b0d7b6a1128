"""What a user writes: the specs of both resources."""
