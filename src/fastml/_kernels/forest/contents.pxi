# The forest kernels, in dependency order.
