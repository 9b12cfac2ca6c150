"""A model's values for a field, on their way to and from physical units."""
