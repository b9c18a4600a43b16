"""The compiled loops behind `hmax`. Private: nothing here validates its input."""
