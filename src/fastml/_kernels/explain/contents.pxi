# The explain kernels, in dependency order.
