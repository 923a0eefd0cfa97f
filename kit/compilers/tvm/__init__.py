"""Apache TVM: steps from a schedule's own trace, stages from a pass instrument."""
