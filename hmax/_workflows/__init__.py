"""From files to results in one call: the functions behind the commands."""
