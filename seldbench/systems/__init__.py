"""Systems and the parts that they share."""
