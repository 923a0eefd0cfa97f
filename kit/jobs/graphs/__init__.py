"""The jobs for a graph of operators. Real runs give the verdict, and a trace only explains it."""
