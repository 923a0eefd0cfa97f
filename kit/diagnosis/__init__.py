"""Verdict, blame and explanation. Knows the compilers' protocol, and no compiler."""


def server(compiler: str) -> str:
    """The modules that the sandbox's server warms up for this compiler's jobs."""
    return f"kit.diagnosis.jobs kit.compilers.{compiler}.backend"
