"""From records to rows and verdicts, alike for the operator and the command line."""
