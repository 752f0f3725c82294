"""All that knows of pixels, boxes and the edges of a picture."""
