-- The files behind neap.shape.mesh: finding them, and reading each only once however often a world is built.

local disk = require "neap.disk"
local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local system = require "neap.native.system"

local mesh = {}

local MOST_KEPT = 8

---@type { key: string, solid: neap.Mesh }[] the latest first
local kept = {}

---The path beside the script that names it, if there is such a file, and otherwise as it is.
---@param path string
---@return string
function mesh.find(path)
  local script = errors.script()
  if path:find "^/" or not script then
    return path
  end
  local beside = disk.folder_of(script) .. "/" .. path
  if system.kind(beside) then
    return beside
  end
  errors.check(system.kind(path), "%s: no such file, beside %s or in the working folder", path, script)
  return path
end

---@param path string
---@param z_up boolean
---@return neap.Mesh
function mesh.load(path, z_up)
  local _, bytes, modified = system.kind(path)
  local key = ("%s %d %a %s"):format(z_up, bytes, modified, path)
  for i, entry in ipairs(kept) do
    if entry.key == key then
      table.insert(kept, 1, table.remove(kept, i))
      return entry.solid
    end
  end
  table.insert(kept, 1, { key = key, solid = geometry.read_mesh(path, z_up) })
  kept[MOST_KEPT + 1] = nil
  return kept[1].solid
end

return mesh
