-- What a dataset says of the scene that made it. Its own script is never run.

local errors = require "neap.errors"
local json = require "neap.json"
local script = require "neap.script"

local origin = {}

---The name of the bundled scene that made a dataset, if that still has the same text.
---@param data neap.Dataset
---@return string?
function origin.bundled_scene(data)
  local bundled = script.bundled()[data.attributes.scene]
  return bundled and bundled.text == data.attributes.script and bundled.name or nil
end

---The values of a scene's parameters, from a dataset's attribute `params`. One that varied is the list of its values.
---@param scene neap.Scene
---@param stored string
---@param who string
---@return table<string, any>
function origin.params(scene, stored, who)
  local given = json.decode(stored, who)
  for name, value in pairs(given) do
    local param = errors.check(scene.params[name], "%s: its scene has no parameter '%s'", who, name)
    given[name] = param:restored(value)
  end
  return given
end

return origin
