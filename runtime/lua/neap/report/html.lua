-- Pieces of HTML and SVG, in which text stays text.

local html = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

---@param words string
---@return string
function html.escape(words)
  return (words:gsub("[&<>\"']", ENTITIES))
end

---Like `string.format`, but it escapes the arguments that are strings.
---@param format string
---@param ... any
---@return string
function html.format(format, ...)
  local values = { ... }
  for i, value in ipairs(values) do
    values[i] = type(value) == "string" and html.escape(value) or value
  end
  return format:format(unpack(values))
end

return html
