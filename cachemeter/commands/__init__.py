"""The parts of the `cachemeter` command. Each imports models inside its functions, once Django is loaded."""
