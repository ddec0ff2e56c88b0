-- neap.optim: optimizers, and schedules for their rates.

local tree = require "neap.tree"

return tree.merge(require "neap.optim.optimizers", require "neap.optim.lbfgs", require "neap.optim.schedules")
