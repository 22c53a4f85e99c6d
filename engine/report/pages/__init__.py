"""What the report of each command says, from top to bottom."""
