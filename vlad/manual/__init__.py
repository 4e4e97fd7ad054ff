"""A text for each form, primitive and library name: the source of `,help` and of the reference manual."""
