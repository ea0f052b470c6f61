"""Between the web server and Django: everything that waits for a client."""
