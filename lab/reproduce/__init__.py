"""The two papers' tables and figures, run again and set beside the published ones."""
