# The `hoist` command.
