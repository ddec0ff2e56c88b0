-- The public library. Its parts load when they are first used, which keeps start-up and collections short.

---@class neap
---@field [string] any
local neap = {}

-- Each public name, with the module that defines it and, unless it is the whole module, its name there.
---@type table<string, string[]>
local EXPORTS = {
  concatenate = { "neap.native.tensor", "concatenate" },
  dataset = { "neap.dataset", "open" },
  experiment = { "neap.script", "experiment" },
  fluid = { "neap.fluid", "new" },
  grad = { "neap.grad", "grad" },
  grid = { "neap.grid", "public" },
  is_tensor = { "neap.native.tensor", "is_tensor" },
  load = { "neap.files", "load" },
  memory = { "neap.native.tensor", "memory" },
  model = { "neap.world_model.model", "load" },
  nn = { "neap.nn" },
  noise = { "neap.noise", "noise" },
  ones = { "neap.native.tensor", "ones" },
  optim = { "neap.optim" },
  param = { "neap.params", "param" },
  point_index = { "neap.volume", "index" },
  pytorch = { "neap.data.pytorch", "public" },
  rand = { "neap.native.random", "rand" },
  randint = { "neap.native.random", "randint" },
  randn = { "neap.native.random", "randn" },
  record = { "neap.record", "dataset" },
  render = { "neap.render", "render" },
  retime = { "neap.retime", "run" },
  save = { "neap.files", "save" },
  scene = { "neap.script", "scene" },
  seed = { "neap.native.random", "seed" },
  shape = { "neap.shape", "public" },
  stack = { "neap.native.tensor", "stack" },
  tensor = { "neap.native.tensor", "tensor" },
  threads = { "neap.native.host", "threads" },
  vdb = { "neap.vdb", "public" },
  version = { "neap.native.host", "version" },
  volume = { "neap.volume", "new" },
  world_model = { "neap.world_model" },
  zeros = { "neap.native.tensor", "zeros" },
}

local meta = {}

function meta:__index(name)
  local export = EXPORTS[name]
  if export then
    local module = require(export[1])
    self[name] = export[2] and module[export[2]] or module
  end
  return rawget(self, name)
end

function meta:__pairs()
  for name in pairs(EXPORTS) do
    self[name] = self[name]
  end
  return next, self
end

return setmetatable(neap, meta)
