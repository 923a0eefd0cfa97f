"""Verdict, blame and explanation. Knows the compilers' protocol, and no compiler."""
