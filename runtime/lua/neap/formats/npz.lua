-- NumPy's .npz: a zip archive of .npy files. Attributes are JSON in the archive's comment, where they add no array;
-- if they are too long for that, they are a member.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local errors = require "neap.errors"
local json = require "neap.json"
local npy = require "neap.formats.npy"
local stores = require "neap.data.store"
local tree = require "neap.tree"
local zip = require "neap.data.zip"

local npz = {}

local ATTRIBUTES, LONGEST_ATTRIBUTES = "attributes.json", 2 ^ 26

local function read_attributes(store, text)
  local ok, found = errors.try(json.decode, text)
  if ok and type(found) == "table" and found.format_version then
    disk.check_version(store.path, found.format_version)
    for name, value in pairs(found) do
      store.attributes[tostring(name)] = (type(value) ~= "table" or nil) and value
    end
  end
end

local function read_members(store)
  local members, comment = zip.list(store.path)
  for _, member in ipairs(members) do
    local name = member.name:match "^(.+)%.npy$"
    store:check(not (name and member.fault), "'%s' %s", name, member.fault)
    if name then
      npy.add(store, name, member)
    elseif member.name == ATTRIBUTES and not member.fault and member.size < LONGEST_ATTRIBUTES then
      comment = store:stream(member):bytes(0, member.size)
    else
      store.skipped[member.name] = "is not an array"
    end
  end
  read_attributes(store, comment)
end

---@param path string
---@return neap.Store
function npz.open(path)
  local store = stores.new(path, "NumPy archive")
  stores.guard(store, read_members, store)
  return store
end

---@param path string
---@param root table
---@param attributes neap.Attributes
function npz.write(path, root, attributes)
  local members = {}
  for i, leaf in ipairs(arrays.flatten(root)) do
    members[i] = { name = leaf.name .. ".npy", text = npy.header(leaf.array), array = leaf.array }
  end
  local comment = json.encode(tree.merge(attributes, { format_version = disk.FORMAT_VERSION }), "attributes")
  if #comment > zip.LONGEST_TEXT then
    members[#members + 1], comment = { name = ATTRIBUTES, text = comment }, ""
  end
  zip.write(path, members, comment)
end

return npz
