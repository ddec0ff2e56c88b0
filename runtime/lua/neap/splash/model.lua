-- A splash model (Um, Hu and Thuerey 2018): three networks of one hidden layer, over the flow around a particle. They
-- give the odds that it leaves the liquid within an interval, and the mean and deviation of its change of velocity.

local disk = require "neap.disk"
local errors = require "neap.errors"
local files = require "neap.files"
local host = require "neap.native.host"
local json = require "neap.json"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local models = {}

local KIND = "splash model"

---@alias neap.SplashNetwork table<"hidden"|"hidden_bias"|"output"|"output_bias", neap.Tensor>

---@class neap.SplashModel
---@field dim integer
---@field dx number the cells that it was trained for, in metres
---@field interval number seconds between decisions
---@field threshold number the log-odds above which a particle tries to leave
---@field networks table<"classifier"|"mean"|"deviation", neap.SplashNetwork> the last gives a logarithm
local Model = { __name = KIND }
Model.__index = Model

local SETTINGS = { dim = "count", dx = "positive", interval = "positive", threshold = "number" }

---@param dim integer
---@return integer
local function feature_count(dim)
  return 3 ^ dim * (dim + 1)
end

---@param network neap.SplashNetwork
---@param features neap.Tensor
---@return neap.Tensor
function models.apply(network, features)
  return (features:matmul(network.hidden) + network.hidden_bias):tanh():matmul(network.output) + network.output_bias
end

---@param origin string
---@param settings table
---@param networks table
---@return neap.SplashModel
function models.new(origin, settings, networks)
  local self = { networks = {} }
  for _, name in ipairs(tree.keys(SETTINGS)) do
    self[name] = options.expect(origin, ("'%s'"):format(name), settings[name], SETTINGS[name])
  end
  for name, outputs in pairs { classifier = 2, mean = self.dim, deviation = self.dim } do
    local given, network = type(networks[name]) == "table" and networks[name] or {}, {}
    for _, part in ipairs { "hidden_bias", "hidden", "output", "output_bias" } do
      local ok, values = errors.try(tensor.tensor, given[part], "float32")
      local width = ok and (network.hidden_bias or values):size()
      local shapes = {
        hidden = { feature_count(self.dim), width },
        hidden_bias = { width },
        output = { width, outputs },
        output_bias = { outputs },
      }
      local fits = ok and tree.equal_lists(values:shape(), shapes[part]) and values:is_finite()
      errors.check(fits, "%s: '%s/%s' is missing, not finite, or of the wrong shape", origin, name, part)
      network[part] = values:detach()
    end
    self.networks[name] = network
  end
  return setmetatable(self, Model)
end

---@param value any
---@return boolean
function models.is_model(value)
  return getmetatable(value) == Model
end

local function checked(origin, settings, networks)
  errors.check(
    type(settings) == "table" and settings.kind == KIND,
    "%s: not a splash model, such as `neap splash_model` makes",
    origin
  )
  disk.check_version(origin, settings.format_version)
  return models.new(origin, settings, type(networks) == "table" and networks or {})
end

local function from_json(text, origin)
  local stored = json.decode(text, origin)
  return checked(origin, stored, type(stored) == "table" and stored.networks)
end

---@param path string a .h5 or .json file, or the folder of a run that made one
---@return neap.SplashModel
function models.load(path)
  path = require("neap.native.system").kind(path) == "folder" and path .. "/model.h5" or path
  if disk.extension(path) == ".json" then
    return from_json(disk.read(path, 2 ^ 24), path)
  end
  local networks, settings = files.load(path)
  return checked(path, settings, networks)
end

local bundled = {}

---The bundled model whose scale is nearest.
---@param dim integer
---@param dx number
---@return neap.SplashModel
function models.bundled(dim, dx)
  local path = ("models/splash_%dd_%s.json"):format(dim, dx ^ 2 > 0.005 * 0.0015 and "5mm" or "1.5mm")
  bundled[path] = bundled[path] or from_json(host.bundled[path], path)
  return bundled[path]
end

local function rounded(values)
  for i, value in ipairs(values) do
    values[i] = type(value) == "table" and rounded(value) or tonumber(("%.3g"):format(value))
  end
  return values
end

---@param path string a .h5 file, or a .json file, whose weights have three digits
function Model:save(path)
  local settings = { kind = KIND, dim = self.dim, dx = self.dx, interval = self.interval, threshold = self.threshold }
  if disk.extension(path) ~= ".json" then
    return files.save(path, self.networks, settings)
  end
  settings.format_version, settings.networks =
    disk.FORMAT_VERSION, tree.map(self.networks, function(weights)
      return rounded(weights:totable())
    end)
  disk.write(path, json.encode(settings):gsub(", ", ",") .. "\n")
end

---The log-odds of a splash, where splashes and the rest are equally common.
---@param features neap.Tensor
---@return neap.Tensor
function Model:odds(features)
  local logits = models.apply(self.networks.classifier, features)
  return logits:select(2, 2) - logits:select(2, 1)
end

---@param features neap.Tensor
---@return neap.Tensor mean of the change of velocity, in m/s
---@return neap.Tensor deviation
function Model:change(features)
  return models.apply(self.networks.mean, features), models.apply(self.networks.deviation, features):exp()
end

return models
