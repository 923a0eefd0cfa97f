"""MLIR: steps are passes of the real mlir-opt, and runs are the real runner's."""
