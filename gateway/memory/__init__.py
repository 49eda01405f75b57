"""What is remembered, and how it is found, condensed and forgotten."""
