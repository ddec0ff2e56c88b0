-- Where a prompt's lines come from, and where pictures go: the terminal, unless a notebook has taken its place.

local disk = require "neap.disk"
local host = require "neap.native.host"
local json = require "neap.json"
local progress = require "neap.progress"
local system = require "neap.native.system"
local text = require "neap.text"

local console = {}

local MAX_HISTORY, MAX_LISTED = 1000, 120

---@class neap.Notebook
---@field read fun(prompt: string): string?
---@field display fun(bundle: table<string, string>) by MIME type

---@type neap.Notebook?
console.notebook = nil

---@type neap.Editor?
local editor
local has_tried_editor = false

---Whether someone is typing.
---@return boolean
function console.is_interactive()
  return console.notebook ~= nil or system.terminal_width(0) ~= nil
end

local function history_path()
  local home = os.getenv "HOME"
  local folder = os.getenv "XDG_STATE_HOME" or home and home .. "/.local/state"
  return os.getenv "NEAP_HISTORY" or folder and folder .. "/neap/history" or ""
end

-- The history has a JSON string to a line. Each is appended as it is typed, so several prompts can share the file.
local function load_history(path)
  system.make_folder(disk.folder_of(path))
  local lines = {}
  for line in disk.read(path):gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  local first = math.max(1, #lines - MAX_HISTORY + 1)
  for i = first, #lines do
    local ok, entry = pcall(json.decode, lines[i])
    if ok and type(entry) == "string" then
      assert(editor).remember(entry)
    end
  end
  if first > MAX_HISTORY then
    disk.write(path, table.concat(lines, "\n", first) .. "\n")
  end
end

---@param statement string
function console.remember(statement)
  if editor and statement:find "%S" then
    editor.remember(statement)
    local file = io.open(history_path(), "ab")
    if file then
      file:write(json.encode(statement) .. "\n")
      file:close()
    end
  end
end

local function listing(words)
  local widest, rows = 0, {}
  for _, word in ipairs(words) do
    widest = math.max(widest, #word + 2)
  end
  local count = math.min(#words, MAX_LISTED)
  local height = math.ceil(count / math.max(1, math.floor((system.terminal_width(1) or 80) / widest)))
  for i = 1, count do
    local row = (i - 1) % height + 1
    rows[row] = rows[row] or {}
    table.insert(rows[row], words[i])
  end
  return text.columns(rows) .. (#words > count and ("\n... and %d more"):format(#words - count) or "")
end

---What Tab inserts, and what it lists.
local function complete_line(session, earlier, before)
  local words, prefix, ending = require("neap.prompt.complete").words(session, earlier .. before)
  if not before:match("[^\n]*$"):find "%S" and not ending then
    return "  "
  elseif #words <= 1 then
    return words[1] and words[1]:sub(#prefix + 1) .. (ending or "") or ""
  end
  local shared = #prefix
  while words[1]:byte(shared + 1) == words[#words]:byte(shared + 1) do
    shared = shared + 1
  end
  return words[1]:sub(#prefix + 1, shared), shared == #prefix and listing(words) or nil
end

---A prompt is of use without an editor, or without a history.
local function has_editor()
  if not has_tried_editor then
    has_tried_editor = true
    local ok, loaded = pcall(host.extension, "editor")
    if ok then
      editor = loaded
      pcall(load_history, history_path())
    else
      progress.say("lines cannot be edited: %s", tostring(loaded))
    end
  end
  return editor ~= nil
end

local function read_edited(prompt, session, earlier)
  local line, is_cancelled = assert(editor).read(prompt, function(before)
    return complete_line(session, earlier, before)
  end)
  io.stdout:write(line and "" or is_cancelled and "^C\n" or "\n")
  return line, is_cancelled
end

---The next line, or nil at the end of the input or after Ctrl-C.
---@param prompt string
---@param session neap.Session
---@param earlier string the statement's lines so far
---@return string? line
---@return boolean? is_cancelled
function console.read(prompt, session, earlier)
  progress.break_line()
  io.stdout:flush()
  if console.notebook then
    return console.notebook.read(prompt)
  elseif system.terminal_width(0) and system.terminal_width(1) and has_editor() then
    return read_edited(prompt, session, earlier)
  end
  io.stderr:write(console.is_interactive() and prompt or "")
  local line = io.stdin:read "*l"
  return line and (text.unmarked(line):gsub("\r$", "")), not line and host.interrupted()
end

return console
