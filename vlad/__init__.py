"""vlad: a small functional language in which derivatives are first-class."""
