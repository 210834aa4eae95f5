"""`peermf bench`: every feature timed as its users call it, against a yardstick from the same run."""
