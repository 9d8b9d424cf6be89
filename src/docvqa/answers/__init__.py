"""Reading what a model wrote: the forms of its answer, and the values in it."""
