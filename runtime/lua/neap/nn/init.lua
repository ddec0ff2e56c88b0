-- neap.nn: layers and losses.

local tree = require "neap.tree"

return tree.merge(
  require "neap.nn.weighted",
  require "neap.nn.stateless",
  require "neap.nn.blocks",
  require "neap.nn.losses"
)
