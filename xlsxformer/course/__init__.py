"""A course: from a roster to handouts, and from the returned files to a gradebook."""
