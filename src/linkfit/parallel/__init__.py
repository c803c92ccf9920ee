"""Map a function over pieces of data and merge the results, on threads, from disk or on a cluster."""
