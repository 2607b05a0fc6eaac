"""The parts of `earbit.files.table`: from a sheet's cells to its columns."""
