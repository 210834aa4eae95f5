"""Files as tables of text, however they were saved."""
