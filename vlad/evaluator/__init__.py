"""The engine that defines the language: values, the machine, the two reflective transforms."""
