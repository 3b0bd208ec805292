"""The answers that all surfaces share: plain JSON, with other people's text redacted."""
