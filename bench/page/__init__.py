"""Results as a page of HTML, or as one plot. Both are built as trees of elements, so any name stays text."""
