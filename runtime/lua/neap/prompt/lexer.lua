-- Enough of Lua's grammar to find a statement's blocks and brackets, in code that may stop anywhere.

local lexer = {}

---@class neap.Token
---@field kind "name"|"keyword"|"number"|"string"|"comment"|"symbol"
---@field text string
---@field first integer
---@field last integer
---@field depth integer how many blocks and brackets are open before it
---@field is_open boolean? true of a string or comment that the code ends in

---@type table<string, boolean>
lexer.KEYWORDS = {}
local WORDS = "and break do else elseif end false for function goto if in local nil not or repeat return then true"
for word in (WORDS .. " until while"):gmatch "%a+" do
  lexer.KEYWORDS[word] = true
end

local OPENS = { ["do"] = 1, ["function"] = 1, ["if"] = 1, ["repeat"] = 1, ["("] = 1, ["["] = 1, ["{"] = 1 }
local CLOSES = { ["end"] = 1, ["until"] = 1, [")"] = 1, ["]"] = 1, ["}"] = 1 }

local function quoted_end(code, at)
  local quote = code:sub(at, at)
  repeat
    at = code:find("[\\" .. quote .. "]", at + 1)
    local is_escape = at and code:sub(at, at) == "\\"
    at = is_escape and at + 1 or at
  until not is_escape
  return at
end

---The kind of the token that starts here, and its end, unless it has none.
local function scan(code, at)
  local is_comment = code:find("^%-%-", at)
  local level = code:match("^%[(=*)%[", is_comment and at + 2 or at)
  if level then
    return is_comment and "comment" or "string", select(2, code:find("]" .. level .. "]", at, true))
  elseif is_comment then
    return "comment", (code:find("[\r\n]", at))
  elseif code:find("^[\"']", at) then
    return "string", quoted_end(code, at)
  elseif code:find("^%d", at) then
    return "number", select(2, code:find("^[%w.]+", at))
  end
  local name = code:match("^[%a_\128-\255][%w_\128-\255]*", at)
  if name then
    return lexer.KEYWORDS[name] and "keyword" or "name", at + #name - 1
  end
  return "symbol", select(2, code:find("^[=~<>]=", at)) or select(2, code:find("^%.+", at)) or at
end

---The tokens, without the comments that are closed.
---@param code string
---@return neap.Token[]
function lexer.tokens(code)
  local tokens, depth, at = {}, 0, code:find "%S"
  while at do
    local kind, last = scan(code, at)
    local token = { kind = kind, first = at, last = last or #code, depth = depth, is_open = not last }
    token.text = code:sub(at, token.last)
    depth = depth + (OPENS[token.text] or 0) - (CLOSES[token.text] or 0)
    tokens[#tokens + 1] = (kind ~= "comment" or token.is_open) and token or nil
    at = code:find("%S", token.last + 1)
  end
  return tokens
end

return lexer
