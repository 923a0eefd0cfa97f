"""`make soak`: how often the kit is wrong about programs that nobody chose."""
