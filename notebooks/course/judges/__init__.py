"""The judge of each exercise, grouped by what the learner writes."""

from course.judges import functions, graphs, gpu, mlir, programs, schedules

__all__ = ["functions", "graphs", "gpu", "mlir", "programs", "schedules"]
