"""Reading text from pixels: finding lines a tile at a time, and recognising them."""
