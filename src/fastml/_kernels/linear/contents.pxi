# The linear kernels, in dependency order.
