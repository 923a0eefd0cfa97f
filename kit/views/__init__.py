"""Pure functions from a diagnosis to a picture or a text, and the explorer on top of them."""
