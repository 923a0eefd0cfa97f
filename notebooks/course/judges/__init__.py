"""The judge of each exercise, grouped by what the learner writes."""

from course.judges import functions, mlir, programs, schedules

__all__ = ["functions", "mlir", "programs", "schedules"]
