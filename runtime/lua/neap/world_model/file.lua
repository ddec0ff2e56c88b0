-- model.h5: the weights and the normalisation as arrays, and the architecture as JSON in an attribute.

local disk = require "neap.disk"
local errors = require "neap.errors"
local files = require "neap.files"
local hdf5 = require "neap.formats.hdf5"
local json = require "neap.json"
local kinds = require "neap.world_model.kinds"
local options = require "neap.options"
local random = require "neap.native.random"
local schemas = require "neap.world_model.schema"
local system = require "neap.native.system"
local tree = require "neap.tree"

local file = {}

---All that a model is.
---@class neap.ModelParts
---@field kind string
---@field architecture table
---@field schema neap.Schema
---@field core neap.ModelCore

local COUNT, WHOLE = { "count", required = true }, { "nonnegative", required = true }
local NAME, LIST, LOCATION =
  { "string", required = true }, { "table", required = true }, { choices = { "face", "cell" } }

local FACTS = {
  path = NAME,
  grid = LIST,
  fields = LIST,
  actions = WHOLE,
  params = LIST,
  frames = COUNT,
  training = COUNT,
  validation = WHOLE,
  seen = COUNT,
  curl = LOCATION,
  location = LOCATION,
  dx = { "positive" },
  dt = { "positive" },
}

local function tensors_of(parts)
  local core = getmetatable(parts.core).__tree(parts.core)
  return tree.merge(core, { normalisation = parts.schema.normalisation })
end

---@param path string
---@param parts neap.ModelParts
function file.write(path, parts)
  local facts = tree.merge(parts.schema.facts)
  -- A dataset beside the model is stored by its name alone, so that their folder can be moved.
  if system.same_file(disk.folder_of(facts.path), disk.folder_of(path)) then
    facts.path = facts.path:match "[^/]*$"
  end
  local description = json.encode { data = facts, network = parts.architecture }
  files.save(path, tensors_of(parts), { model = parts.kind, architecture = description })
end

local function check_sizes(who, sizes)
  for _, size in ipairs(sizes) do
    options.expect(who, "each size", size, "count")
  end
end

---@return neap.Facts
local function read_facts(who, given)
  local facts = options.read(who, given, FACTS)
  errors.check(#facts.fields > 0, "%s: it has no fields", who)
  errors.check(#facts.grid == 0 or #facts.grid == 2 or #facts.grid == 3, "%s: the grid is not 2D or 3D", who)
  check_sizes(who, facts.grid)
  for _, field in ipairs(facts.fields) do
    check_sizes(who, options.read(who, field, { name = NAME, shape = LIST }).shape)
  end
  for _, param in ipairs(facts.params) do
    options.read(who, param, { name = NAME, size = COUNT, logarithmic = { "boolean" } })
  end
  return facts
end

---Raises if any weight is missing, left over, of another shape, or not finite.
---@param path string
---@return neap.ModelParts
function file.read(path)
  -- The attributes come first, so that a dataset given by mistake is not read whole.
  local attributes = hdf5.with(path, "read", function(opened)
    return hdf5.read_attributes(opened, path)
  end)
  errors.check(attributes.model, "%s: not a model, since it has no attribute 'model'", path)
  local kind, who, rules = kinds.get(path, attributes.model), path .. ": the architecture", {}
  local text = options.expect(path, "the attribute 'architecture'", attributes.architecture, "string")
  local description = options.read(who, json.decode(text, who), { data = LIST, network = LIST })
  for _, name in ipairs(kind.ARCHITECTURE) do
    rules[name] = tree.merge(kind.OPTIONS[name], { required = kind.OPTIONS[name].default ~= nil })
  end
  local facts = read_facts(who, description.data)
  if not facts.path:find "^/" then
    facts.path = disk.folder_of(system.real_path(path)) .. "/" .. facts.path
  end
  local parts = { kind = attributes.model, architecture = options.read(who, description.network, rules) }
  parts.schema = schemas.new(facts)
  parts.core = random.aside(function()
    return kind.new(parts.schema, parts.architecture)
  end)
  tree.assign(tensors_of(parts), (files.load(path)), path)
  return parts
end

return file
