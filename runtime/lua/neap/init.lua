-- The public library. Its parts load when they are first used, which keeps start-up and collections short.

---@class neap
---@field [string] any
local neap = {}

-- Each public name, with the module that defines it and, unless it is the whole module, its name there.
---@type table<string, string[]>
local EXPORTS = {
  breakpoint = { "neap.debug", "breakpoint" },
  clouds = { "neap.clouds", "new" },
  concatenate = { "neap.native.tensor", "concatenate" },
  control = { "neap.control" },
  dataset = { "neap.dataset", "open" },
  dynamics = { "neap.dynamics" },
  emulate = { "neap.emulate", "emulate" },
  emulator = { "neap.emulate.emulator", "load" },
  experiment = { "neap.script", "experiment" },
  fluid = { "neap.fluid", "new" },
  grad = { "neap.grad", "grad" },
  gradcheck = { "neap.debug.gradcheck", "gradcheck" },
  grid = { "neap.grid", "public" },
  help = { "neap.reference.help", "help" },
  is_tensor = { "neap.native.tensor", "is_tensor" },
  liquid = { "neap.liquid", "new" },
  load = { "neap.files", "load" },
  mechanism = { "neap.bodies", "new" },
  memory = { "neap.native.tensor", "memory" },
  model = { "neap.world_model.model", "load" },
  nn = { "neap.nn" },
  noise = { "neap.noise", "noise" },
  ones = { "neap.native.tensor", "ones" },
  optim = { "neap.optim" },
  param = { "neap.params", "param" },
  plot = { "neap.show", "plot" },
  point_index = { "neap.volume", "index" },
  profile = { "neap.debug.profile", "profile" },
  pytorch = { "neap.data.pytorch", "public" },
  rand = { "neap.native.random", "rand" },
  randint = { "neap.native.random", "randint" },
  randn = { "neap.native.random", "randn" },
  read_image = { "neap.native.render", "read_image" },
  record = { "neap.record", "dataset" },
  render = { "neap.render", "render" },
  retime = { "neap.retime", "run" },
  save = { "neap.files", "save" },
  scene = { "neap.script", "scene" },
  seed = { "neap.native.random", "seed" },
  shape = { "neap.shape", "public" },
  show = { "neap.show", "show" },
  snow = { "neap.snow", "new" },
  sph = { "neap.sph", "new" },
  stack = { "neap.native.tensor", "stack" },
  stepper = { "neap.debug.stepper", "new" },
  sweep = { "neap.sweep", "run" },
  tensor = { "neap.native.tensor", "tensor" },
  threads = { "neap.native.host", "threads" },
  trap_nan = { "neap.debug.probe", "trap_nan" },
  vdb = { "neap.vdb", "public" },
  version = { "neap.native.host", "version" },
  volume = { "neap.volume", "new" },
  where = { "neap.native.tensor", "where" },
  world_model = { "neap.world_model" },
  zeros = { "neap.native.tensor", "zeros" },
}

-- The reference finds each name's comment through this.
local meta = { exports = EXPORTS }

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
