"""The frozen records that cross from a job to the caller, and the one cache of them."""
