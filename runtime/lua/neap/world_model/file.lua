-- model.h5: the weights and the normalisation as arrays, and the architecture as JSON in an attribute.

local autoencoders = require "neap.world_model.autoencoder"
local disk = require "neap.disk"
local errors = require "neap.errors"
local files = require "neap.files"
local hdf5 = require "neap.formats.hdf5"
local integrators = require "neap.world_model.integrator"
local json = require "neap.json"
local options = require "neap.options"
local random = require "neap.native.random"
local system = require "neap.native.system"
local tree = require "neap.tree"

local file = {}

local KIND = "latent"

local COUNT, PART, LOCATION =
  { "count", required = true }, { "table", required = true }, { choices = { "face", "cell" } }

local DESCRIPTION = {
  data = {
    path = { "string", required = true },
    shape = PART,
    actions = { "integer", required = true },
    training = COUNT,
    curl = LOCATION,
    location = LOCATION,
    dx = { "positive" },
    dt = { "positive" },
  },
  autoencoder = { free = COUNT, filters = COUNT },
  integrator = { hidden = COUNT },
}

---@param path string
---@param autoencoder neap.Autoencoder
---@param integrator neap.Integrator
function file.write(path, autoencoder, integrator)
  local facts = tree.merge(autoencoder.facts)
  -- A dataset beside the model is stored by its name alone, so that their folder can be moved.
  if system.same_file(disk.folder_of(facts.path), disk.folder_of(path)) then
    facts.path = facts.path:match "[^/]*$"
  end
  local description = { data = facts, autoencoder = autoencoder.architecture, integrator = integrator.architecture }
  local attributes = { model = KIND, architecture = json.encode(description) }
  files.save(path, { autoencoder = autoencoder, integrator = integrator }, attributes)
end

local function read_description(path, attributes)
  errors.check(attributes.model, "%s: not a model, since it has no attribute 'model'", path)
  options.choose(path, "the kind of model", attributes.model, { KIND })
  local who = path .. ": the architecture"
  local text = options.expect(path, "the attribute 'architecture'", attributes.architecture, "string")
  local description = options.read(who, json.decode(text, who), { data = PART, autoencoder = PART, integrator = PART })
  for _, part in ipairs(tree.keys(DESCRIPTION)) do
    description[part] = options.read(who, description[part], DESCRIPTION[part])
  end
  local shape = description.data.shape
  errors.check((#shape == 3 or #shape == 4) and shape[#shape] == #shape - 1, "%s: 'shape' is no velocity's", who)
  for _, size in ipairs(shape) do
    options.expect(who, "each size in 'shape'", size, "count")
  end
  return description
end

---Raises if any weight is missing, left over, of another shape, or not finite.
---@param path string
---@return neap.Autoencoder
---@return neap.Integrator
function file.read(path)
  -- The attributes come first, so that a dataset given by mistake is not read whole.
  local description = read_description(
    path,
    hdf5.with(path, "read", function(opened)
      return hdf5.read_attributes(opened, path)
    end)
  )
  local facts = description.data
  if not facts.path:find "^/" then
    facts.path = disk.folder_of(system.real_path(path)) .. "/" .. facts.path
  end
  local parts = random.aside(function()
    local autoencoder = autoencoders.new(facts, description.autoencoder)
    return { autoencoder = autoencoder, integrator = integrators.new(autoencoder, description.integrator) }
  end)
  tree.assign(parts, (files.load(path)), path)
  return parts.autoencoder, parts.integrator
end

return file
