"""Finding things in a document's text: its chunks, their index, the outline and the figures."""
