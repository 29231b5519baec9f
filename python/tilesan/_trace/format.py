"""The names and numbers that the writer and the reader share. docs/traces.md has the whole."""

NAME, VERSION = "tilesan-trace", 1
HEAD, EVENTS, LANES = "trace.json", "events.bin", "lanes.bin"
EVENT_BYTES = 120
KINDS = ("load", "store", "atomic", "copy", "wait", "signal", "dot", "fence", "check")
STATES = ("active", "masked", "stray", "undefined", "out-of-view", "padding")
