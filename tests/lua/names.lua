-- Everything that users can name, one to a line: the library, the command line, and the C library.
-- Run as a script, it adds the new ones to tests/fixtures/names.txt. scripts/release does that.

local commands = require "neap.commands"
local disk = require "neap.disk"
local help = require "neap.reference.help"
local reference = require("neap.reference").get()
local script = require "neap.script"
local system = require "neap.native.system"
local tree = require "neap.tree"

local names = { PATH = "tests/fixtures/names.txt" }

local function add_library(found)
  for name, entry in pairs(reference.named) do
    found[name] = true
    for _, field in ipairs(entry.fields or {}) do
      found[name .. "." .. field.name] = true
    end
    for _, param in ipairs(entry.params or {}) do
      for _, option in ipairs(help.options_of(param)) do
        found[("%s { %s }"):format(name, option.name)] = true
      end
    end
  end
end

local function add_command_line(found)
  for name, module in pairs(tree.merge(commands.MODULES, { SCRIPT = "neap.commands.run" })) do
    found["$ neap " .. name] = true
    for _, flag in ipairs(require(module).flags) do
      found[("$ neap %s %s"):format(name, flag[1])] = true
    end
  end
  for name, source in pairs(script.bundled()) do
    for key in pairs(script.evaluate(source).params) do
      found[("$ neap %s %s="):format(name, key)] = true
    end
  end
end

local function add_headers(found, include, path)
  if system.kind(include .. path) == "folder" then
    for _, name in ipairs(system.list(include .. path)) do
      add_headers(found, include, path .. "/" .. name)
    end
  else
    for word in disk.read(include .. path):gsub("//[^\n]*", ""):gmatch "[%w_]+" do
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
