"""The engine for S3."""
