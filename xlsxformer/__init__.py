"""Write a Transformer as a spreadsheet of live formulas, and prove it right."""
