-- Everything that users can name, one to a line: the library, the command line, and the C library.
-- Run as a script, it adds the new ones to tests/fixtures/names.txt. scripts/release does that.

local commands = require "neap.commands"
local disk = require "neap.disk"
local reference = require "neap.reference"
local script = require "neap.script"
local system = require "neap.native.system"
local tree = require "neap.tree"
local types = require "neap.reference.types"

local names = { PATH = "tests/fixtures/names.txt" }

local MAX_DEPTH = 4

-- Adds the keys that a table of this type may have at any depth, as in `solids.shape`, and their choices.
local function add_options(found, name, type, path)
  local known = reference.types()
  for _, choice in ipairs(path[1] and types.choices(type, known) or {}) do
    found[("%s { %s = %q }"):format(name, table.concat(path, "."), choice)] = true
  end
  for _, part in ipairs(types.alternatives(type, known)) do
    local is_plain = #path < MAX_DEPTH and not (known[part] and reference.is_class(known[part]))
    for _, field in ipairs(is_plain and types.fields(part, known) or {}) do
      local longer = { unpack(path) }
      longer[#longer + 1] = field.name
      found[("%s { %s }"):format(name, table.concat(longer, "."))] = true
      add_options(found, name, field.type, longer)
    end
    local entries = is_plain and types.inside(part, 1, known)
    if entries then
      add_options(found, name, entries, path)
    end
  end
end

local function add_library(found)
  for name, entry in pairs(reference.get().named) do
    found[name] = true
    for _, field in ipairs(entry.fields or {}) do
      found[name .. "." .. field.name] = true
    end
    for _, param in ipairs(entry.params or {}) do
      add_options(found, name, param.type, {})
    end
  end
end

local function add_command_line(found)
  for _, form in ipairs(commands.forms()) do
    found["$ " .. form.usage:match "^[%l -]*%l"] = true
  end
  for name, module in pairs(tree.merge(commands.MODULES, { SCRIPT = "neap.commands.run" })) do
    found["$ neap " .. name] = true
    for _, flag in ipairs(require(module).flags) do
      found[("$ neap %s %s"):format(name, flag[1])] = true
    end
  end
  for name, source in pairs(script.bundled()) do
    for key, param in pairs(script.evaluate(source).params) do
      for _, choice in ipairs { "", unpack(param.choices or {}) } do
        found[("$ neap %s %s=%s"):format(name, key, choice)] = true
      end
    end
  end
end

local function add_headers(found, include, path)
  if system.kind(include .. path) == "folder" then
    for _, name in ipairs(system.list(include .. path)) do
      add_headers(found, include, path .. "/" .. name)
    end
  else
    for word in disk.read(include .. path):gsub("//[^\n]*", ""):gsub("#include[^\n]*", ""):gmatch "[%w_]+" do
      found[("<%s> %s"):format(path, word)] = word:lower():find "^neap" and true or nil
    end
  end
end

function names.present()
  local found = {}
  add_library(found)
  add_command_line(found)
  add_headers(found, disk.folder_of(system.real_path "/proc/self/exe") .. "/include/", "neap")
  return found
end

function names.listed()
  local found = {}
  for line in disk.read(names.PATH):gmatch "[^\n]+" do
    found[line] = true
  end
  return found
end

if ... == "--add" then
  disk.write(names.PATH, table.concat(tree.keys(tree.merge(names.listed(), names.present())), "\n") .. "\n")
end

return names
