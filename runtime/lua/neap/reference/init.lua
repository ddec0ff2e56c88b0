-- The reference: each public name with its comment, read from the library's own source. help(), completion,
-- docs/reference.md and the editors' definitions are all made of it, so they cannot disagree.

local display = require "neap.prompt.display"
local host = require "neap.native.host"
local parse = require "neap.reference.parse"
local tree = require "neap.tree"
local types = require "neap.reference.types"

local reference = {}

-- A class is public if a public function returns it, or if it is here. Of its fields, only these are.
local PUBLIC_FIELDS = {
  ["neap.Dataset"] = "names sequences frames finished actions dx dt location path attributes",
  ["neap.Emulator"] = "error simulator",
  ["neap.Field"] = "location dx vector",
  ["neap.Layer"] = "weight bias [integer]",
  ["neap.Report"] = "",
  ["neap.Run"] = "report",
  ["neap.Snow"] = "diameter",
  ["neap.State"] = "time [string]",
  ["neap.Stepper"] = "state world p frame states",
  ["neap.Tensor"] = "[integer]",
  ["neap.World"] = "dt actions initial step",
}

-- Their methods are for the library alone.
local OPAQUE = { ["neap.Param"] = true, ["neap.Experiment"] = true, ["neap.Layout"] = true, ["neap.Script"] = true }

---@class neap.Entry: neap.Comment
---@field name string as it is typed: "neap.nn.linear", "tensor:sum"
---@field key string the last part of that
---@field kind "function"|"method"|"table"|"value"
---@field members neap.Entry[]? of a table

---@class neap.Class
---@field kind "class"
---@field name string as in "tensor"
---@field type neap.Type
---@field about string
---@field fields neap.Slot[]
---@field methods neap.Entry[]

---@class neap.Reference
---@field root neap.Entry the table `neap`
---@field classes neap.Class[]
---@field types table<string, neap.Type>
---@field named table<string, neap.Entry|neap.Class>
---@field files table<string, neap.Parsed>
---@field valued table<any, neap.Entry>

local NO_COMMENT = { about = "", params = {}, returns = {} }

local function path_of(module, files)
  local stem = module:gsub("%.", "/")
  return files[stem .. ".lua"] and stem .. ".lua" or stem .. "/init.lua"
end

---A C function is described in the file of its binding.
local function native_comment(value, files)
  for module, contents in pairs(package.loaded) do
    for key, member in pairs(module:find "^neap%.native%." and contents or {}) do
      if member == value then
        return files[path_of(module, files)].named[key]
      end
    end
  end
end

local function comment_of(value, key, path, files)
  local info = type(value) == "function" and debug.getinfo(value, "S")
  if info and info.what == "C" then
    return native_comment(value, files)
  end
  local file = files[info and info.source:gsub("^=%[neap%]", "neap") or path]
  local own = file and info and file.lines[info.linedefined]
  return own and own.about ~= "" and own or file and file.named[key] or files[path].named[key] or own or nil
end

-- The types of the kinds of parameter and of rule that are not named as Lua's are.
local KINDS = { path = "string", vector = "(number[]|number)", count = "integer", tensor = "neap.Tensor" }
KINDS.positive, KINDS.nonnegative, KINDS.fraction = "number", "number", "number"

local function declared_option(name, declared, written)
  local kind, notes = declared.type or declared[1] or "any", {}
  local type = declared.choices and '("' .. table.concat(declared.choices, '"|"') .. '")'
    or written.type and written.type:gsub("%?$", "")
    or KINDS[kind]
    or kind
  notes[#notes + 1] = not declared.choices and declared.help or written.about ~= "" and written.about or nil
  notes[#notes + 1] = declared.default ~= nil and display.values(declared.default) .. ", if absent" or nil
  return { name = name, type = type .. (declared.required and "" or "?"), about = table.concat(notes, "; ") }
end

---A module's `OPTIONS`, which are its command's flags too, describe its function's last table.
local function add_declared_options(entry, declared, known)
  local last, name = entry.params[#entry.params], "neap." .. entry.key:gsub("^%l", string.upper) .. "Options"
  if not (last and last.type:find "^table%??$") then
    return
  end
  local written, fields = {}, {}
  for _, field in ipairs(types.fields(name, known)) do
    written[field.name] = field
  end
  for i, key in ipairs(tree.keys(declared)) do
    fields[i] = declared_option(key, declared[key], written[key] or {})
  end
  known[name] = { name = name, about = "", fields = fields, notes = {}, methods = {} }
  entry.params = { unpack(entry.params) }
  entry.params[#entry.params] = { name = last.name, type = last.type:gsub("table", name), about = last.about }
end

local function add_entry(self, name, value, comment, kind)
  local entry = tree.merge(comment or NO_COMMENT, { name = name, key = name:match "[%w_]*$", kind = kind })
  self.named[name] = entry
  if kind == "function" or kind == "table" then
    self.valued[value] = self.valued[value] or entry
  end
  return entry
end

local function add_value(self, name, value, source)
  local kind = type(value) == "function" and "function" or type(value) == "table" and "table" or "value"
  local entry = add_entry(self, name, value, comment_of(value, source.key, source.path, source.files), kind)
  if kind == "table" then
    -- A file opens by saying what it is for.
    local opening = source.text:match "^%-%- (.-)%.%s" or ""
    entry.about = entry.about ~= "" and entry.about
      or opening:gsub("^[%w_.]+: ", ""):gsub("\n%-%-", ""):gsub("^%l", string.upper) .. "."
    entry.members = {}
    for i, key in ipairs(tree.keys(value)) do
      entry.members[i] = add_value(self, name .. "." .. key, value[key], tree.merge(source, { key = key }))
    end
  end
  return entry
end

---Adds a type, and all that it inherits from, to a list.
local function lineage(self, type, list)
  list[#list + 1] = type
  for _, parent in ipairs(type and type.parent and types.split(type.parent, ",") or {}) do
    lineage(self, self.types[parent], list)
  end
  return list
end

local function add_class(self, type_name)
  local type, name = self.types[type_name], type_name:sub(6):gsub("(%l)(%u)", "%1_%2"):lower()
  if not type or OPAQUE[type_name] or self.named[name] or not reference.is_class(type) then
    return
  end
  local class = { kind = "class", name = name, type = type, about = type.about, fields = {}, methods = {} }
  self.named[name], self.classes[#self.classes + 1] = class, class
  for _, holder in ipairs(lineage(self, type, {})) do
    for _, field in ipairs(holder.fields) do
      local is_public = (" " .. (PUBLIC_FIELDS[holder.name] or "") .. " "):find(" " .. field.name .. " ", 1, true)
      class.fields[#class.fields + 1] = is_public and not type.methods[field.name] and field or nil
    end
  end
  for i, key in ipairs(tree.keys(type.methods)) do
    class.methods[i] = add_entry(self, name .. ":" .. key, nil, type.methods[key], "method")
  end
end

local function add_classes(self)
  for type_name in pairs(PUBLIC_FIELDS) do
    add_class(self, type_name)
  end
  repeat
    local count = #self.classes
    for _, name in ipairs(tree.keys(self.named)) do
      for _, result in ipairs(self.named[name].returns or {}) do
        for type_name in result.type:gmatch "neap%.%w+" do
          add_class(self, type_name)
        end
      end
    end
  until #self.classes == count
  table.sort(self.classes, function(a, b)
    return a.name < b.name
  end)
end

local function build()
  local neap, sources, files = require "neap", host.sources(), {}
  local self = { files = files, classes = {}, types = {}, named = {}, valued = {} }
  for _, path in ipairs(tree.keys(sources)) do
    files[path] = parse.file(sources[path])
    for _, type in ipairs(files[path].types) do
      -- A binding declares a class, and the library gives it its methods.
      local known = self.types[type.name]
      self.types[type.name] = known and next(known.methods) and next(type.methods) == nil and known or type
    end
  end
  self.root = add_entry(self, "neap", neap, tree.merge(NO_COMMENT, { about = "The library.", members = {} }), "table")
  local exports = getmetatable(neap).exports
  for i, name in ipairs(tree.keys(exports)) do
    local module, key = unpack(exports[name])
    local path = path_of(module, files)
    local entry =
      add_value(self, "neap." .. name, neap[name], { key = key, path = path, text = sources[path], files = files })
    if entry.kind == "function" and require(module).OPTIONS then
      add_declared_options(entry, require(module).OPTIONS, self.types)
    end
    self.root.members[i] = entry
  end
  add_classes(self)
  return self
end

local built

---@return neap.Reference
function reference.get()
  built = built or build()
  return built
end

---@return table<string, neap.Type>
function reference.types()
  return reference.get().types
end

---Whether a type is that of objects, rather than of a plain table.
---@param type neap.Type
---@return boolean
function reference.is_class(type)
  return next(type.methods) ~= nil or PUBLIC_FIELDS[type.name] ~= nil or OPAQUE[type.name] == true
end

---@param value any
---@return neap.Class?
function reference.class_of(value)
  local name = (debug.getmetatable(value) or {}).__name
  return type(name) == "string" and reference.get().named[name:gsub(" ", "_")] or nil --[[@as neap.Class?]]
end

---The entry of a function, a method or a table of the library.
---@param value any
---@return neap.Entry?
function reference.find(value)
  local self = reference.get()
  local info = type(value) == "function" and not self.valued[value] and debug.getinfo(value, "S")
  if not info then
    return self.valued[value]
  end
  local file = self.files[info.source:gsub("^=%[neap%]", "neap")]
  local comment, scalar = file and file.lines[info.linedefined], require("neap").zeros {}
  for _, class in ipairs(self.classes) do
    for _, method in ipairs(class.methods) do
      if class.type.methods[method.key] == comment or class.name == "tensor" and scalar[method.key] == value then
        return method
      end
    end
  end
end

return reference
