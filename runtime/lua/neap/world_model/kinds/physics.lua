-- loss=physics: a network gives the change of velocity in a step, and is trained on no data: only on how far its own
-- rollouts are from solving the flow equations. With u′ its next velocity, the residual is that of the midpoint rule,
--
--   u′ - S(u + dt (forces - ∇·(ū ⊗ ū)))        ū = (u + u′) / 2
--
-- where S applies the viscosity and the pressure. The solver's stages carry the scalars, and project u′.

local field = require "neap.field"
local native = require "neap.native.grid"
local nn = require "neap.nn"
local optim = require "neap.optim"
local solid = require "neap.native.solids"
local solvers = require "neap.world_model.solvers"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local training = require "neap.world_model.training"
local tree = require "neap.tree"

local kind = { ARCHITECTURE = { "filters", "depth", unpack(solvers.ARCHITECTURE) }, adapt = solvers.adapt }

kind.OPTIONS = tree.merge(training.options { steps = 6000, batch = 1, lr = 4e-3 }, solvers.OPTIONS, {
  filters = { "count", default = 32, help = "channels of the convolutions" },
  depth = { "count", default = 2, help = "residual convolutions in a step" },
})

-- The rollouts that training takes turns with; and a change, in cells a step, that is too small to matter.
local POOLED, NEGLIGIBLE = 8, 1e-3

---@class neap.PhysicsCore: neap.ModelCore
---@field schema neap.Schema
---@field solver neap.ModelSolver
---@field network neap.Layer
---@field residual neap.Tensor? relative, of the last step, if training asked for it
---@field is_training boolean?
local Physics = {}
Physics.__index = Physics

---The network's step, as a method of the fluid. Velocities are in cells a step, so it needs no normalisation.
---@param self neap.PhysicsCore
---@return neap.Method
local function method_of(self)
  local function step(flow, velocity, dt, finish)
    local on, unit = velocity.domain, velocity.dx / dt
    flow:carry(velocity, dt)
    local pushed = flow:accelerate(flow:own(velocity), dt)
    local before = velocity:tensor() / unit
    local cover = flow.solids and field.of(on, "scalar", solid.cover(flow.solids)):tensor()
      or tensor.zeros(before:select(-1, 1):shape())
    cover = cover:unsqueeze(before:rank())
    local viscous = cover * 0 + math.sqrt(flow.thickness * dt) / on.dx
    local inputs = tensor.concatenate({ before, pushed:tensor() / unit - before, cover, viscous }, -1)
    local change = self.network(inputs:unsqueeze(1)):select(1, 1) * (0.1 * unit)
    flow:reach(finish)
    local guess =
      flow:project(flow:impose(field.combine(1, pushed, 1, field.on(on, "face vector", change, "the change"))), dt)
    if self.is_training then
      local middle = field.combine(0.5, velocity, 0.5, guess)
      local moved = native.convect(pushed, flow:own(middle), middle, dt, flow.viscosity, false)
      local solved = flow:settle(field.successor(pushed, moved), dt):tensor() / unit
      local size = ((solved - before):detach() ^ 2):mean() + NEGLIGIBLE ^ 2
      self.residual = (((guess:tensor() / unit - solved) ^ 2):mean() / size + 1e-8):sqrt()
    end
    return guess
  end
  return { step = step, cfl = math.huge }
end

function kind.new(schema, architecture)
  local dimensions, filters = #schema.facts.grid, architecture.filters
  local convolution = dimensions == 2 and nn.conv2d or nn.conv3d
  local layers = { convolution(2 * dimensions + 2, filters), nn.silu() }
  for _ = 1, architecture.depth do
    layers[#layers + 1] = nn.residual { convolution(filters, filters), nn.silu() }
  end
  layers[#layers + 1] = convolution(filters, dimensions, { gain = 0 })
  local self = setmetatable({ schema = schema, network = nn.sequential(layers) }, Physics)
  self.solver = solvers.new(schema, architecture, 1, { method = "velocity", cfl = math.huge }, method_of(self))
  return self
end

function Physics:__tree()
  return { network = self.network }
end

function Physics:encode(seen)
  return {
    cells = seen.grid,
    vector = seen.vector,
    time = tensor.zeros { #seen.grid } + seen.age * self.schema.facts.dt,
  }
end

function Physics:step(latent, conditions)
  return self.solver:step(latent, conditions)
end

function Physics.decode(_, latent)
  return latent.cells
end

---Training sees the scene, with new seeds and the parameters of the training sequences, and none of their frames.
---@param self neap.PhysicsCore
function kind.plan(self, corpus, o)
  local pool, made = {}, {}
  local function loss(_, sequences)
    local total = tensor.tensor(0)
    for _ = 1, o.batch do
      local slot = math.random(POOLED)
      local rollout = pool[slot]
      if not rollout or rollout.frame >= rollout.frames then
        -- The first ones are of different lengths, so that they do not all start together again.
        local frames = rollout and corpus.frames or math.ceil(corpus.frames * slot / POOLED)
        rollout = { sequence = sequences[math.random(#sequences)], seed = math.random(1e9), frame = 1, frames = frames }
      end
      if not (made[slot] and made[slot].p.seed == rollout.seed) then
        local p = self.solver:params(corpus:conditions({ rollout.sequence }, { 1 }):select(1, 1))
        made[slot] = self.solver:make(tree.merge(p, { seed = rollout.seed }))
      end
      local world, scene = made[slot].world, self.solver:scene()
      local state = made[slot].first:with(rollout.fields or {})
      self.is_training = true
      state = world:step(state, scene.action and scene.action(made[slot].p, state.time, state))
      self.is_training, total, rollout.fields = false, total + self.residual / o.batch, { time = state.time }
      for _, part in ipairs(self.schema.parts) do
        rollout.fields[part.name] = part.on_grid and states.detach(state[part.name]):tensor() or nil
      end
      -- A rollout that an untrained network has wrecked teaches nothing.
      rollout.frame = field.largest(state.velocity) * world.dt > 8 * state.velocity.dx and rollout.frames
        or rollout.frame + 1
      pool[slot] = rollout
    end
    return total
  end
  return {
    name = "physics",
    steps = o.steps,
    lr = o.lr,
    networks = { self.network },
    optimizer = optim.soap,
    loss = loss,
    objects = pool,
  }
end

return kind
