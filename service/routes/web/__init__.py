"""These are the pages that people open in a browser: the home page, signing in, and /docs."""
