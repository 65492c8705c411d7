"""The plain values that pass to and from Hoist. Sizes are bytes, and times are seconds.

Each mirrors the C++ struct of its name, whose header describes the fields.
"""
