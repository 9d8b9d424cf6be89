"""An independent check of tables: known grids go through real programs to PDF, and come back."""
