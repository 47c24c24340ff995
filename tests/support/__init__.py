"""Stand-ins and servers that several test modules share."""
