"""Drawing and reading PDFs, which PDFium does in a pool of worker processes."""
