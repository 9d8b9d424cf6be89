"""Tables as grids: where they lie among a page's phrases, their cells, and their form in a page's text."""
