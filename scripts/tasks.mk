# The targets that run a script.
