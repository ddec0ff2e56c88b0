-- The reference as one file of LuaCATS definitions, for lua-language-server.

local help = require "neap.reference.help"
local reference = require "neap.reference"
local tree = require "neap.tree"

local function add_tag(lines, tag, ...)
  lines[#lines + 1] = (("---@%s %s"):format(tag, table.concat({ ... }, " ")):gsub("%s+$", ""))
end

local function add_about(lines, described)
  lines[#lines + 1] = ""
  lines[#lines + 1] = described.about ~= "" and "---" .. described.about or nil
end

local function add_entry(lines, entry)
  add_about(lines, entry)
  if entry.generic then
    add_tag(lines, "generic", entry.generic)
  end
  for _, param in ipairs(entry.params) do
    add_tag(lines, "param", param.name, param.type, param.about)
  end
  for _, result in ipairs(entry.returns) do
    add_tag(lines, "return", result.type, result.name or "", result.about)
  end
  if entry.kind == "value" then
    add_tag(lines, "type", entry.type or "any")
  end
  local is_called = entry.kind == "function" or entry.kind == "method"
  local value = entry.members and "{}" or "nil"
  lines[#lines + 1] = is_called and ("function %s end"):format(help.signature(entry)) or entry.name .. " = " .. value
  for _, member in ipairs(entry.members or {}) do
    add_entry(lines, member)
  end
end

local function add_type(lines, type, fields)
  add_about(lines, type)
  if type.alias then
    return add_tag(lines, "alias", type.name, type.alias)
  end
  add_tag(lines, "class", type.name .. (type.parent and ": " .. type.parent or ""))
  for _, field in ipairs(fields) do
    add_tag(lines, "field", field.name, field.type, field.about)
  end
  for _, note in ipairs(type.notes) do
    lines[#lines + 1] = note
  end
end

---Adds the types that the lines so far name, and those that these name.
local function add_other_types(lines, known, added)
  repeat
    local missing = {}
    for name in table.concat(lines, "\n"):gmatch "neap%.%u%w*" do
      missing[name] = not added[name] or nil
    end
    for _, name in ipairs(tree.keys(missing)) do
      local type = known[name] or { name = name, about = "", fields = {}, notes = {}, methods = {} }
      add_type(lines, type, reference.is_class(type) and {} or type.fields)
      added[name] = true
    end
  until next(missing) == nil
end

---@return string
return function()
  local all, lines, added = reference.get(), { "---@meta neap", "", "local neap = {}" }, {}
  for _, member in ipairs(all.root.members) do
    add_entry(lines, member)
  end
  for _, class in ipairs(all.classes) do
    add_type(lines, class.type, class.fields)
    lines[#lines + 1], added[class.type.name] = ("local %s = {}"):format(class.name), true
    for _, method in ipairs(class.methods) do
      add_entry(lines, method)
    end
  end
  add_other_types(lines, all.types, added)
  return table.concat(lines, "\n") .. "\n\nreturn neap"
end
