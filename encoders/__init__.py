"""The learned models. Arrays in, arrays out: nothing here knows of the hub."""
