-- neap.nn: layers and losses.

local tree = require "neap.tree"

return tree.merge(
  require "neap.nn.weighted",
  require "neap.nn.stateless",
  require "neap.nn.blocks",
  { unrolled = require("neap.nn.unrolled").new },
  require "neap.nn.losses"
)
