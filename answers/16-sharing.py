"""A file also holds the optimizer's moments, the rate in force and the place among the rows."""

nl.save(exp, "example-twin.nblab")
twin = nl.load("example-twin.nblab")

exercise.check(twin)
