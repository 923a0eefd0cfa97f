"""The kit's small loop language. Both compilers translate into it; it knows neither."""
