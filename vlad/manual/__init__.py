"""A text for each name that a program starts with: the source of `,help` and of the reference manual."""
