"""Run learners on tasks over many seeds, tune them fairly, and keep the work done so far."""
