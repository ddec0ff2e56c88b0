-- A trained emulator, as a world, and its file.

local errors = require "neap.errors"
local files = require "neap.files"
local fused = require "neap.native.fused"
local json = require "neap.json"
local networks = require "neap.emulate.network"
local options = require "neap.options"
local progress = require "neap.progress"
local random = require "neap.native.random"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local emulator = {}

local DESIGN = {
  entries = { "table", required = true },
  dt = { "positive", required = true },
  actions = { "integer", required = true },
  forces = { "integer", required = true },
  hidden = { "table", required = true },
  modes = {},
  change = { "boolean", required = true },
  normalize = { "boolean", required = true },
  frame = {},
  parts = {},
}

---What `neap.emulate` returns: a world whose step is a network's.
---@class neap.Emulator: neap.System
---@field error number? of position on unseen rollouts, as a fraction of the range of motion
---@field simulator neap.System? the true model at the same step, if it came from neap.dynamics
---@field network neap.EmulatorNetwork
local Emulator = setmetatable({}, { __index = system.methods })

local meta = { __name = "emulator", __index = Emulator, __tostring = system.describe, is_system = true }

---@param network neap.EmulatorNetwork
---@param rest neap.Tensor
---@param is_quiet boolean? whether it leaves its range without a warning
---@return neap.Emulator
function emulator.new(network, rest, is_quiet)
  local design, has_warned = network.design, is_quiet
  return setmetatable({
    name = "emulator",
    dt = design.dt,
    actions = design.actions,
    layout = network.layout,
    rest = rest,
    network = network,
    advance = function(start, actions)
      local vectors, stray = fused.rollout(network.plan, start, actions)
      if stray and not has_warned then
        has_warned = true
        local message =
          "%swarning: '%s' is outside the range that the emulator was trained on, so its steps may be wrong"
        progress.say(message, errors.where(), network:describe(stray))
      end
      return vectors
    end,
    remake = function()
      errors.raise "world:with: an emulator's options are fixed by its training"
    end,
  }, meta)
end

---Writes it to a .h5, .npz or .safetensors file, from which `neap.emulator` needs nothing else.
---@param path string
function Emulator:save(path)
  options.expect_self("emulator:save", self, meta)
  local attributes = { emulator = json.encode(self.network.design, "the emulator"), error = self.error }
  files.save(path, { network = self.network, rest = self.rest }, attributes)
end

---The emulator that `emulator:save` wrote.
---@param path string
---@return neap.Emulator
function emulator.load(path)
  local saved, attributes = files.load(options.expect("neap.emulator", "the path", path, "string"))
  errors.check(type(attributes.emulator) == "string", "%s: the file holds no emulator", path)
  local design = options.read(path, json.decode(attributes.emulator, path), DESIGN)
  for _, entry in ipairs(design.entries) do
    options.read(path, entry, { name = { "string", required = true }, shape = { "table", required = true } })
  end
  local network = random.aside(function()
    return networks.new(path, design)
  end)
  local self = emulator.new(network, tensor.zeros { network.layout.size })
  tree.assign({ network = network, rest = self.rest }, saved, path)
  network:refresh()
  self.error = tonumber(attributes.error)
  return self
end

return emulator
