"""Pure functions of arrays, between a model's scores and a text's marks."""
