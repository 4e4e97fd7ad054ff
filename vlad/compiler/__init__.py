"""The compiler as a whole: its pipeline of passes, and the disk cache in front of it."""
