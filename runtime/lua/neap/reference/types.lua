-- LuaCATS types, taken apart as text: `{ a: number?, b: "x"|"y" }[]|neap.Name`.

local types = {}

local NESTING = { ["("] = 1, ["{"] = 1, ["["] = 1, ["<"] = 1, [")"] = -1, ["}"] = -1, ["]"] = -1, [">"] = -1 }

---The first place from `at` on where a pattern matches outside all brackets.
local function find_outside(text, pattern, at)
  local depth = 0
  for i = at, #text do
    if depth == 0 and text:find(pattern, i) then
      return i
    end
    depth = depth + (NESTING[text:sub(i, i)] or 0)
  end
end

---The type that a text starts with, and the words after it.
---@param text string
---@return string type
---@return string rest
function types.split_off(text)
  local last = find_outside(text .. " ", "^%s", 1)
  while last and text:sub(last - 1, last - 1):find "[:|,]" do
    last = find_outside(text .. " ", "^%s", last + 1)
  end
  return text:sub(1, (last or 0) - 1), last and text:sub(last + 1) or ""
end

---The parts of a text between separators that are outside all brackets.
---@param text string
---@param separator string
---@return string[]
function types.split(text, separator)
  local parts, first = {}, 1
  repeat
    local last = find_outside(text, "^" .. separator, first)
    parts[#parts + 1] = text:sub(first, (last or 0) - 1):match "^%s*(.-)%s*$"
    first = last and last + 1
  until not first
  return parts
end

---What a value of this type may be, with aliases spelled out.
---@param type string
---@param known table<string, neap.Type>
---@param list string[]? to add to
---@return string[]
function types.alternatives(type, known, list)
  list = list or {}
  for _, part in ipairs(types.split(type, "|")) do
    part = part:gsub("%?$", "")
    local inner = part:find "^%b()$" and part:sub(2, -2) or (known[part] or {}).alias
    if inner then
      types.alternatives(inner, known, list)
    else
      list[#list + 1] = part
    end
  end
  return list
end

---The keys that a plain table of this type may have.
---@param type string
---@param known table<string, neap.Type>
---@return neap.Slot[]
function types.fields(type, known)
  local fields = {}
  for _, part in ipairs(types.alternatives(type, known)) do
    for _, entry in ipairs(part:find "^%b{}$" and types.split(part:sub(2, -2), ",") or {}) do
      local name, inner = entry:match "^([%w_]+)%??:%s*(.*)"
      fields[#fields + 1] = name and { name = name, type = inner, about = "" }
    end
    local class = known[part]
    while class and next(class.methods) == nil do
      for _, field in ipairs(class.fields) do
        fields[#fields + 1] = field.name:find "^%a" and field or nil
      end
      class = known[class.parent]
    end
  end
  return fields
end

---The type of what a table of this type holds under a key.
---@param type string
---@param key string|integer
---@param known table<string, neap.Type>
---@return string?
function types.inside(type, key, known)
  local found = {}
  for _, field in ipairs(types.fields(type, known)) do
    found[#found + 1] = field.name == key and field.type or nil
  end
  for _, part in ipairs(types.alternatives(type, known)) do
    found[#found + 1] = tonumber(key) and part:match "^(.*)%[%]$" or part:match "^table<[^,]*,%s*(.*)>$"
  end
  return found[1] and table.concat(found, "|")
end

---The strings that a type lists.
---@param type string
---@param known table<string, neap.Type>
---@return string[]
function types.choices(type, known)
  local choices = {}
  for _, part in ipairs(types.alternatives(type, known)) do
    choices[#choices + 1] = part:match '^"(.*)"$'
  end
  return choices
end

return types
