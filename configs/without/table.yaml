# @package solver
# The navigator without table.
tools:
  table: null
