"""Reduces a miscompile to a case folder, and hunts for more. It knows no compiler."""
