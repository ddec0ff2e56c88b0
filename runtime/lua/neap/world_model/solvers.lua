-- The solver inside a model: the scene that made its data, for the parameters and the solids of each sequence.
--
-- A model's file names its scene, and never holds or points to code. So the scene is a bundled one, or one with the
-- same text that the user has named since the program started.

local axes = require "neap.world_model.axes"
local errors = require "neap.errors"
local origin = require "neap.world_model.origin"
local script = require "neap.script"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local zlib = require "neap.native.zlib"

local solvers = { ARCHITECTURE = { "solver", "solver_checksum", "solver_params" } }

solvers.OPTIONS = {
  solver = { "string", help = "the scene whose solver the model uses; the bundled one that made the data, if absent" },
  -- These two follow from the first, and are no parameters.
  solver_checksum = { "nonnegative" },
  solver_params = { "string" },
}

local MOST_WORLDS = 64

---@type table<number, neap.Scene> by the checksum of their text
local named = {}

---Lets models use a scene.
---@param given string|neap.Scene
---@return neap.Scene
function solvers.allow(given)
  local scene = type(given) == "string" and script.load(given) or given --[[@as neap.Scene]]
  errors.check(script.kind(scene) == "scene" and scene.source, "%s is no scene from a file", errors.describe(given))
  named[zlib.checksum_of(scene.source.text)] = scene
  return scene
end

---Completes the options from a dataset: its scene, and as fields all that the solver's step reads.
---@param data neap.Dataset
---@param o table
function solvers.adapt(data, o)
  local made_by = o.solver or origin.bundled_scene(data)
  local format = "%s: model=%s needs the scene that made the data: name it with solver=FILE"
  errors.check(made_by, format, data.path, o.model)
  errors.check(data.attributes.params and data:has "velocity", "%s: is no dataset of a fluid's scene", data.path)
  local scene, fields = solvers.allow(assert(made_by)), {}
  o.solver, o.solver_checksum = scene.source.name, zlib.checksum_of(scene.source.text)
  o.solver_params = data.attributes.params
  for _, name in ipairs(data.names) do
    local is_read = name:find "^bodies/[^/]+/position$"
      or not name:find "/" and not (" actions flame solid "):find(" " .. name .. " ")
    fields[#fields + 1] = is_read and name or nil
  end
  errors.check(not o.fields, "model=%s predicts all that its solver needs, and takes no 'fields'", o.model)
  o.fields = table.concat(fields, "+")
end

---@class neap.ModelSolver
---@field schema neap.Schema
---@field architecture table
---@field factor integer
---@field changes table to the scene's options
---@field method neap.Method? in place of theirs
---@field known table<string, neap.Setting>
---@field count integer
local Solver = {}
Solver.__index = Solver

---A world, with a state to start from.
---@class neap.Setting
---@field world neap.Fluid
---@field first neap.State
---@field p table<string, any>

---@param schema neap.Schema
---@param architecture table
---@param factor integer how much coarser than the data's its grid is
---@param changes table
---@param method neap.Method?
---@return neap.ModelSolver
function solvers.new(schema, architecture, factor, changes, method)
  for _, size in ipairs(schema.facts.grid) do
    errors.check(size % factor == 0, "'coarsen' is %d, which does not divide the grid's side of %d", factor, size)
  end
  local self = {
    schema = schema,
    architecture = architecture,
    factor = factor,
    changes = changes,
    method = method,
    known = {},
    count = 0,
  }
  return setmetatable(self, Solver)
end

---@return neap.Scene
function Solver:scene()
  local name = self.architecture.solver
  local scene = named[self.architecture.solver_checksum] or script.bundled()[name] and script.load(name)
  return errors.check(
    scene,
    "the model needs its scene, '%s', as it was: give it as in neap.model(path, { scene = FILE })",
    name
  )
end

---The scene's parameters, for one row of conditions.
---@param conditions neap.Tensor
---@return table<string, any>
function Solver:params(conditions)
  local scene, facts, scales = self:scene(), self.schema.facts, self.schema.normalisation
  local given = origin.params(scene, self.architecture.solver_params, "the model")
  for name, value in pairs(given) do
    -- A parameter that varied has its first value, unless it is among the conditions.
    given[name] = type(value) == "table" and scene.params[name].type ~= "vector" and value[1] or value
  end
  local values, last = (conditions:detach() * scales.condition_scale + scales.condition_mean), facts.actions
  for _, varied in ipairs(facts.params) do
    local found, kind = values:slice(1, last + 1, last + varied.size), scene.params[varied.name].type
    errors.check(
      kind ~= "string" and kind ~= "path" and kind ~= "boolean",
      "a model's solver takes only numbers that vary, not '%s'",
      varied.name
    )
    found, last = (varied.logarithmic and found:exp() or found):totable(), last + varied.size
    given[varied.name] = kind == "vector" and found or kind == "integer" and math.floor(found[1] + 0.5) or found[1]
  end
  errors.check(
    self.factor == 1 or type(given.cells) == "table",
    "a coarser solver needs its scene to have the parameter 'cells'"
  )
  given.cells = self.factor > 1 and axes.coarsened(given.cells, self.factor) or given.cells
  return given
end

---The scene's world, if it is a fluid that a frame describes whole.
---@param given table<string, any> its parameters
---@param places table<string, neap.Tensor>? of its solids
---@return neap.Setting
function Solver:make(given, places)
  local made, p = self:scene():world(given)
  local world = made --[[@as neap.Fluid]]
  errors.check(getmetatable(world) and getmetatable(world).__name == "fluid", "a model's solver must be a neap.fluid")
  errors.check(
    not (world.bodies and (world.bodies.moves or world.bodies.mechanics)),
    "a model's solver takes no solids that move"
  )
  local solids, first = tree.merge(world.options.solids), world:initial()
  for name, place in pairs(places or {}) do
    solids[name] = { shape = solids[name].shape:translate(place - first.bodies[name].position) }
  end
  world = world:with(tree.merge(self.changes, { solids = solids }))
  -- A frame holds no pressure to start from.
  world.method, world.guesses = self.method or world.method, false
  return { world = world, first = world:initial(), p = p }
end

---The world for one row of conditions, with its solids where the packed vector has them.
---@param conditions neap.Tensor
---@param vector neap.Tensor
---@return neap.Setting
function Solver:setting(conditions, vector)
  local numbers = tensor.concatenate { conditions:slice(1, self.schema.facts.actions + 1, #conditions), vector }
  local key = table.concat(numbers:detach():totable(), " ")
  if self.known[key] then
    return self.known[key]
  elseif self.count == MOST_WORLDS then
    self.known, self.count = {}, 0
  end
  local places = {}
  for _, part in ipairs(self.schema.parts) do
    if not part.on_grid then
      places[part.name:match "^bodies/(.+)/position$"] =
        self.schema:unpack(part, vector:detach():unsqueeze(1)):select(1, 1)
    end
  end
  self.known[key], self.count = self:make(self:params(conditions), places), self.count + 1
  return self.known[key]
end

---The state whose fields are those of one packed grid.
---@param setting neap.Setting
---@param cells neap.Tensor
---@param time number
---@return neap.State
function Solver:state(setting, cells, time)
  local entries = {}
  for _, part in ipairs(self.schema.parts) do
    if part.on_grid then
      local values = part.name == "velocity" and cells:slice(-1, part.first, part.last) or cells:select(-1, part.first)
      entries[part.name] = self.schema:denormalize(part, values)
    end
  end
  return setting.first:with(tree.merge(entries, { time = time }))
end

---The inverse.
---@param state neap.State
---@return neap.Tensor
function Solver:cells(state)
  local channels = {}
  for _, part in ipairs(self.schema.parts) do
    if part.on_grid then
      local values = self.schema:normalize(part, state[part.name]:tensor())
      channels[#channels + 1] = part.name == "velocity" and values or values:unsqueeze(values:rank() + 1)
    end
  end
  return tensor.concatenate(channels, -1)
end

---Steps each of a batch. The latent has `cells`, the packed grid at the solver's size, `vector` and `time`.
---@param latent neap.Latent
---@param conditions neap.Tensor
---@return neap.Latent
function Solver:step(latent, conditions)
  local facts, scales, stepped = self.schema.facts, self.schema.normalisation, {}
  local actions = (conditions * scales.condition_scale + scales.condition_mean):slice(2, 1, facts.actions)
  for i = 1, #conditions do
    local setting = self:setting(conditions:select(1, i), latent.vector:select(1, i))
    local state = self:state(setting, latent.cells:select(1, i), latent.time[i])
    stepped[i] = self:cells(setting.world:step(state, facts.actions > 0 and actions:select(1, i) or nil))
  end
  return { cells = tensor.stack(stepped), vector = latent.vector, time = latent.time + facts.dt }
end

---The fraction of each cell that solids cover, as a channel.
---@param state neap.State
---@return neap.Tensor
function solvers.cover(state)
  local cover = state.solid and state.solid:tensor() or tensor.zeros(state.density:tensor():shape())
  return cover:detach():unsqueeze(cover:rank() + 1)
end

return solvers
