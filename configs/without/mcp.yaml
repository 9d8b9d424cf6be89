# @package solver
# An outside program without the navigator's tools.
mcp: false
