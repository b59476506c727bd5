"""The scripts that build, test, measure and pack Reprise."""
