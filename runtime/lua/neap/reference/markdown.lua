-- The reference as docs/reference.md.

local help = require "neap.reference.help"
local reference = require "neap.reference"

local HEAD = [[
# Reference

Every public name. `help(x)` at a prompt and `neap help NAME` say the same, and `neap help --definitions` gives it to
[an editor](debugging.md#help). A type that ends in `?` may be left out.

<!-- Made from the comments in runtime/lua/neap by scripts/reference. Edit those. -->
]]

local function item(name, slot)
  local words = slot.about ~= "" and ": " .. slot.about or ""
  return ("- %s `%s`%s"):format(name, slot.type, words)
end

local function add_items(lines, items)
  lines[#lines + 1] = #items > 0 and table.concat(items, "\n") or nil
end

local function add_entry(lines, entry)
  local items = {}
  lines[#lines + 1] = ("### `%s`"):format(help.signature(entry))
  lines[#lines + 1] = entry.about
  for _, param in ipairs(entry.params) do
    items[#items + 1] = item(("**%s**"):format(param.name), param)
    for _, option in ipairs(help.options_of(param)) do
      items[#items + 1] = "  " .. item(("**%s**"):format(option.name), option)
    end
  end
  for _, result in ipairs(entry.returns) do
    items[#items + 1] = item(result.name and ("returns *%s*"):format(result.name) or "returns", result)
  end
  add_items(lines, items)
end

local function add_table(lines, entry)
  lines[#lines + 1] = "## " .. entry.name
  lines[#lines + 1] = entry.about
  for _, member in ipairs(entry.members) do
    if not member.members then
      add_entry(lines, member)
    end
  end
  for _, member in ipairs(entry.members) do
    if member.members then
      add_table(lines, member)
    end
  end
end

local function add_class(lines, class)
  local items = {}
  lines[#lines + 1] = ("## %s (%s)"):format(class.name, class.type.name)
  lines[#lines + 1] = class.about ~= "" and class.about or nil
  for i, field in ipairs(class.fields) do
    items[i] = item(("**%s**"):format((field.name:gsub("%[", "\\["))), field)
  end
  add_items(lines, items)
  for _, method in ipairs(class.methods) do
    add_entry(lines, method)
  end
end

---@return string
return function()
  local all, lines = reference.get(), { HEAD:sub(1, -2) }
  add_table(lines, all.root)
  for _, class in ipairs(all.classes) do
    add_class(lines, class)
  end
  return table.concat(lines, "\n\n")
end
